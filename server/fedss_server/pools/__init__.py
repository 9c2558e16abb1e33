"""What analysts use: pools of rows that are not private, and jobs that fit the modules on them.

The aggregator's own process only stores and relays an analyst's bytes. Worker processes read them.
"""

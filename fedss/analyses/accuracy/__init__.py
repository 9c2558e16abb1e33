"""The accuracy and calibration of any prediction: a study's own, or one sent for validation."""

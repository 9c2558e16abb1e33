#!/usr/bin/env bash
# Run it in an empty folder: bash run.sh [more options for `fedss init`]
set -euo pipefail
here=$(dirname "$0")
python "$here/make_sites.py"

# The coordinator
fedss init study --dictionary "$here/columns.csv" --sites north,south,west \
    --derive "raised = tenth >= 8" --derive "years = days / 365.25" \
    --title "Free light chains and death" "$@"
fedss ask table study --by raised --columns age,sex
fedss ask survival study --time years --event death --by raised --times 5,10
fedss ask regression study --formula "Surv(years, death) ~ raised + age + sex" --focus raised
fedss serve study --exit-when-done &
aggregator=$!
trap 'kill $(jobs -p) 2> /dev/null || true' EXIT

# Each site, with its own file, invite and ledger
for site in north south west; do
    until [ -e "study/invites/$site.invite" ]; do kill -0 $aggregator && sleep 0.1 || exit 1; done
    FEDSS_HOME="homes/$site" fedss contribute --data "$site.csv" \
        --invite "study/invites/$site.invite" 2> "$site.log" &
done
wait $aggregator

fedss show study/model.fedss

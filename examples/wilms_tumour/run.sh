#!/usr/bin/env bash
# Run it in an empty folder: bash run.sh [more options for `fedss init`]
set -euo pipefail
here=$(dirname "$0")
python "$here/make_sites.py"

# The coordinator
fedss init study --dictionary "$here/columns.csv" --sites north,south,west \
    --title "Relapse in Wilms tumour" --expected-rows 4000 "$@" \
    --derive "age = months_old / 12" --derive "advanced = stage >= 3" --derive "years = days / 365.25"
fedss ask table study --by histology --columns age,advanced
fedss ask survival study --time years --event relapse --by histology --times 2,5 \
    --share 0.45
fedss ask regression study --formula "Surv(years, relapse) ~ histology + advanced + age" \
    --focus histology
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

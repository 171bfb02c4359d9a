#!/bin/bash
# A new cluster takes transactions from several clients, and recovers them after a crash.
PATH=$(echo /usr/lib/postgresql/*/bin):$PATH
export PGDATA=/work/data PGHOST=/tmp
as_postgres() { runuser -u postgres -- "$@"; }

as_postgres initdb
as_postgres pg_ctl start --wait --options '-k /tmp'
as_postgres pgbench --initialize
as_postgres pgbench --host 127.0.0.1 --client 4 --jobs 2 --transactions 50
as_postgres pg_ctl restart --wait --mode immediate
[[ $(as_postgres psql -Atc 'select count(*) from pgbench_history') == 200 ]]
as_postgres pg_ctl stop --wait

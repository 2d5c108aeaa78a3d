# shellcheck shell=bash
# A throwaway PostgreSQL on a free loopback port, for a script that runs as root.

free_port() {
    python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

as_postgres() {
    local programs=(/usr/lib/postgresql/*/bin)
    (cd / && runuser -u postgres -- "${programs[-1]}/$1" "${@:2}")
}

# Takes a new folder for the data, and sets postgres_url.
start_postgres() {
    local port
    port=$(free_port)
    postgres_folder=$1
    install -d -o postgres -m 700 "$postgres_folder"
    as_postgres initdb -D "$postgres_folder" --auth trust --encoding UTF8 --locale C --no-sync >/dev/null
    as_postgres pg_ctl start -D "$postgres_folder" --silent --log "$postgres_folder/log" \
        -o "-h 127.0.0.1 -p $port -k $postgres_folder"
    # shellcheck disable=SC2034
    postgres_url=postgresql://postgres@127.0.0.1:$port/postgres
}

stop_postgres() {
    if [[ -f ${postgres_folder:-}/postmaster.pid ]]; then
        as_postgres pg_ctl stop -D "$postgres_folder" --silent --mode immediate
    fi
}

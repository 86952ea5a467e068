#!/bin/sh
# Install likelens from this clone into a virtual environment, unless that is done. The Makefile calls this.
# An environment that cannot work is built anew, so a failed run does not spoil the next.
#
#     sh install.sh VENV EXTRAS [PYTHON]
set -eu
venv=${1:?name the virtual environment} extras=$2 chosen=${3:-}

# The minor versions of Python 3 for which every dependency has wheels, as in pyproject.toml's classifiers.
OLDEST=11 NEWEST=14

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

# Succeed if the interpreter $1 runs, is Python 3.OLDEST to 3.$2, and has the module $3.
suits() {
    "$1" -c "import importlib.util as u, sys
sys.exit(not ((3, $OLDEST) <= sys.version_info[:2] <= (3, $2) and u.find_spec('$3')))" 2>/dev/null
}

# Print the path of an interpreter that can make the environment, or say what to install.
find_python() {
    if [ -n "$chosen" ]; then
        names=$chosen newest=99 # a newer one may have wheels by now
    else
        names=$(echo python3 && seq -f 'python3.%g' $NEWEST -1 $OLDEST) newest=$NEWEST
    fi
    advice="likelens needs Python 3.$OLDEST to 3.$NEWEST, but ${chosen:-python3} is $(
        "${chosen:-python3}" --version 2>/dev/null || echo 'missing or too old'
    ).
Install one, such as with \`brew install python@3.$NEWEST\` or \`uv python install 3.$NEWEST\`, and run make again.
To choose an interpreter, or to try a newer one, add PYTHON=/path/to/python."
    IFS='
'
    for name in $names; do
        if suits "$name" $newest ensurepip; then
            # The name may lead into the environment that is about to be removed.
            "$name" -c 'import os, sys; print(os.path.realpath(sys.executable))'
            return
        elif suits "$name" $newest sys; then
            advice="$name cannot make a virtual environment with pip.
On Debian and Ubuntu, run \`sudo apt install ${name##*/}-venv\`, and then make again."
        fi
    done
    fail "$advice"
}

is_usable() {
    [ -f "$venv/pyvenv.cfg" ] && [ ! -e "$venv/.unfinished" ] || return 1
    if [ -f "$venv/.location" ]; then
        # Its scripts hold absolute paths, so they break when the clone is moved or copied.
        [ "$(cat "$venv/.location")" = "$(pwd -P)" ] && suits "$venv/bin/python" 99 pip
    else
        suits "$venv/bin/python" $NEWEST pip
    fi
}

if ! is_usable; then
    python=$(find_python)
    if [ -f "$venv/pyvenv.cfg" ] || [ -e "$venv/.unfinished" ]; then
        echo "$venv is unfinished or unusable, so it is built anew."
    elif [ -n "$(ls -A -- "$venv" 2>/dev/null)" ]; then
        fail "$venv exists and is not a virtual environment. Move it away, or name another with VENV=FOLDER."
    fi
    mkdir -p -- "$venv"
    : >"$venv/.unfinished"
    rm -rf -- "$venv/bin" "$venv/include" "$venv/lib" "$venv/lib64" "$venv/pyvenv.cfg" "$venv"/.installed-*
    "$python" -m venv "$venv"
fi

stamp=$venv/.installed-$extras
wanted=$(cksum <pyproject.toml)
if [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ]; then
    echo "Installing likelens into $venv."
    # Wheels only: where the newest release has none, pip then takes an earlier one instead of compiling.
    "$venv/bin/python" -m pip install --quiet --only-binary :all: --editable ".${extras:+[$extras]}" || fail \
        "The install failed. If the connection broke, run make again." \
        "If pip found no matching version: the dependencies have wheels for Python 3.$OLDEST to 3.$NEWEST on Linux" \
        "with glibc 2.28 or later and on macOS 14 or later (Intel Macs: macOS 15, up to Python 3.13)." \
        "Elsewhere, use the Docker image."
    pwd -P >"$venv/.location"
    rm -f -- "$venv/.unfinished"
    echo "$wanted" >"$stamp"
fi

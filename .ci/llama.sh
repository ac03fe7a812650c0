#!/usr/bin/env bash
# Installs llama.cpp and a SmolLM2 chat model, once, under the user's cache folder. The default model
# is the small one that tests/decode/llm/test_real_server.py uses. Needs micromamba, and a Python
# that has the `slow` dependency group.
#
#   bash .ci/llama.sh [PYTHON [MODEL]]
set -euo pipefail

here=$(dirname "$0")
python=${1:-$here/../.venv/bin/python}
model=${2:-SmolLM2-135M-Instruct}
cache=${XDG_CACHE_HOME:-$HOME/.cache}/cortec-llama
mkdir -p "$cache"

# The mark comes last, so that an interrupted installation is done again.
if [ ! -e "$cache/server/installed" ]; then
    rm -rf "$cache/server"
    micromamba create --quiet --yes --prefix "$cache/server" \
        --override-channels --channel conda-forge 'llama.cpp[version=">=9222",build="cpu*"]'
    touch "$cache/server/installed"
fi

if [ ! -e "$cache/$model.gguf" ]; then
    "$python" "$here/make_gguf.py" "HuggingFaceTB/$model" "$cache/$model.draft"
    mv "$cache/$model.draft" "$cache/$model.gguf"
fi

echo "llama.cpp and $model are in $cache"

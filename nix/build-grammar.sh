# Usage: build-grammar.sh SOURCE_ARCHIVE PYTHON_HEADERS SITE
# Compiles a tree-sitter grammar that has no wheel, and installs its Python package in SITE.
set -eu
mkdir grammar
tar -xf "$1" -C grammar --strip-components=1
package=$(echo grammar/bindings/python/tree_sitter_*/binding.c)
package=${package%/*}
"${CC:-cc}" -shared -fPIC -O2 -I"$2" -Igrammar/src "$package/binding.c" grammar/src/*.c -o "$package/_binding.so"
cp -r "$package" "$3/"
rm -r grammar

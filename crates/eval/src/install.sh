# shellcheck shell=sh
# Runs in the candidate's sandbox: builds the repository $1 in the current folder, and leaves ./start.
# Exit 69 means that the sandbox lacks a tool.
set -eu
name=$1

need() {
  "$@" >/dev/null 2>&1 || { echo "the sandbox has no working $1"; exit 69; }
}

from_npm() {
  echo '{}' >package.json
  npm install --no-audit --no-fund --install-links --loglevel=error -- "$1"
  # shellcheck disable=SC2016
  node -e '
    const [name] = Object.keys(require("./package.json").dependencies);
    const { bin, main } = require(`./node_modules/${name}/package.json`);
    const programs = typeof bin == "string" ? [[name, bin]] : Object.entries(bin ?? { [name]: main ?? "index.js" });
    const [, file] = programs.find(([key]) => name.endsWith(key)) ?? programs.find(([key]) => key.includes("mcp")) ?? programs[0];
    const program = bin ? `.bin/${programs.find(([, path]) => path == file)[0].split("/").pop()}` : `${name}/${file}`;
    console.log(`#!/bin/sh\nexec ${bin ? "" : "node "}"\${0%/*}/node_modules/${program}" "$@"`);
  ' >start
}

from_pip() {
  need python3 -m pip --version
  python3 -m pip install --quiet --target lib --report report.json -- "$1"
  # shellcheck disable=SC2016
  python3 -c '
import json, importlib.metadata as metadata
name = next(item["metadata"]["name"] for item in json.load(open("report.json"))["install"] if item["requested"])
package = next(iter(metadata.distributions(name=name, path=["lib"])))
scripts = sorted(package.entry_points.select(group="console_scripts").names, key=lambda key: (key != name, "mcp" not in key))
program = "\"${0%/*}/lib/bin/" + scripts[0] + "\"" if scripts else "-m " + name.replace("-", "_")
print("#!/bin/sh\nPYTHONPATH=\"${0%/*}/lib\" exec python3 " + program + " \"$@\"")
  ' >start
}

need git --version
git clone --quiet -- "${name%%#*}" source
case $name in *'#'*) git -C source checkout --quiet "${name#*#}" -- ;; esac
if [ -f source/package.json ]; then
  need npm --version
  (cd source && npm install --no-audit --no-fund --loglevel=error && npm run build --if-present)
  from_npm ./source
else
  from_pip ./source
fi
chmod +x start

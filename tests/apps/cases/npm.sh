#!/bin/bash
# npm packs a module and installs the tarball, with its script and its command.
mkdir greeter user
cat >greeter/package.json <<'EOF'
{
	"name": "greeter",
	"version": "1.0.0",
	"bin": { "greet": "greet.js" },
	"scripts": { "postinstall": "echo hello >word" }
}
EOF
cat >greeter/greet.js <<'EOF'
#!/usr/bin/env node
require("fs").createReadStream(__dirname + "/word").pipe(process.stdout);
EOF
export npm_config_offline=true npm_config_audit=false npm_config_update_notifier=false
npm pack ./greeter
echo '{}' >user/package.json
npm install --prefix user ./greeter-1.0.0.tgz
[[ $(user/node_modules/.bin/greet) == hello ]]

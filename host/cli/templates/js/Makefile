JCO := node_modules/.bin/jco

plugin-name.wasm: $(wildcard *.js wit/*.wit) | node_modules
	$(JCO) guest-types wit --out-dir types --quiet
	$(JCO) componentize plugin.js --wit wit --bundle --out $@

node_modules:
	npm install

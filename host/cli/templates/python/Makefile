COMPONENTIZE := .venv/bin/componentize-py --quiet --wit-path wit

plugin-name.wasm: $(wildcard *.py wit/*.wit) | .venv
	rm -rf typings
	$(COMPONENTIZE) bindings typings
	VIRTUAL_ENV=.venv $(COMPONENTIZE) componentize app --output $@

.venv:
	python3 -m venv $@ && $@/bin/pip install --requirement requirements.txt || { rm -rf $@; exit 1; }

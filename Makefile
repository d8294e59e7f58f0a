# `make run` needs only cargo. The other targets install their tools into .tools/ (see tests/README.md).
INSTALL := tests/scripts/install.sh
ISOLATE := tests/scripts/isolate.sh
TOOLS := $(CURDIR)/.tools
TARGET := $(or $(CARGO_TARGET_DIR),$(CURDIR)/target)
sources = $$(git ls-files --cached --others --exclude-standard $(1))

.PHONY: run test browser lint lint-rust lint-scripts lint-licences guests conformance bench masking fuzz catalog dist installs tools

run:
	cargo build --profile quick --locked
	@exec "$(TARGET)/quick/mews" serve $(ARGS)

# `make test ONLY=name` runs the host's tests whose name holds that text.
test: tools
	guests/components.sh prepare
	$(INSTALL) postgres pgbouncer nginx curl chromium hosts catalog sqlite
	cargo test --workspace --locked --no-run --quiet
	$(ISOLATE) cargo test --workspace --locked --no-fail-fast $(ONLY)
ifndef ONLY
	$(MAKE) browser
	cargo test --manifest-path guests/Cargo.toml --workspace --locked --no-run --quiet
	$(ISOLATE) $(MAKE) -C guests check test
endif

# `make browser ONLY=text` runs the browser tests whose name holds that text.
browser: tools
	$(INSTALL) chromium nginx
	$(if $(MEWS_BIN),,cargo build --locked)
	MEWS_BIN="$(or $(MEWS_BIN),$(TARGET)/debug/mews)" $(ISOLATE) node --test --test-concurrency=1 --test-timeout=600000 \
		$(if $(ONLY),--test-name-pattern="$(ONLY)") 'tests/browser/*.test.mjs'

lint: lint-rust lint-scripts lint-licences

lint-rust:
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	$(MAKE) -C guests lint
	cd tests/fuzz && cargo fmt --check && cargo clippy --locked -- -D warnings

lint-scripts: export PATH := $(TOOLS)/python/bin:$(TOOLS)/base/bin:$(CURDIR)/tests/node_modules/.bin:$(PATH)
lint-scripts: tools
	biome check --error-on-warnings $(call sources,'*.mjs' '*.js' '*.css')
	tsc --project tests
	tsc --project host/ui
	ruff check $(call sources,'*.py')
	ruff format --check $(call sources,'*.py')
	mypy --strict tests/clients
	shellcheck .ci/run tests/catalog/bin/* $(call sources,'*.sh')

lint-licences:
	$(INSTALL) cargo-deny
	for workspace in . guests; do \
		$(TOOLS)/cargo-deny/bin/cargo-deny --locked --manifest-path $$workspace/Cargo.toml check --config deny.toml licenses || exit; \
	done

guests:
	$(MAKE) -C guests

# `make conformance RUNS=client` selects runs by the start of their name; MEWS_BIN selects the binary.
conformance: tools
	$(if $(MEWS_BIN),,cargo build --locked)
	MEWS_BIN="$(or $(MEWS_BIN),$(TARGET)/debug/mews)" $(ISOLATE) node tests/conformance/main.mjs $(RUNS)

# `make bench ROWS=small,stdio DURATION=1 ROUNDS=1` is a quick look at two rows.
bench: tools
	$(INSTALL) nginx postgres mcp-proxy
	$(if $(MEWS_BIN),,cargo build --release --locked)
	MEWS_BIN="$(or $(MEWS_BIN),$(TARGET)/release/mews)" $(ISOLATE) node tests/bench/main.mjs \
		$(ROWS:%=--rows %) $(DURATION:%=--duration %) $(ROUNDS:%=--rounds %) $(CHART:%=--chart %)

# `make masking PARTS="generated --verbose"` runs one part and prints its mistakes.
masking: tools
	$(INSTALL) masking
	cargo fetch --locked
	$(ISOLATE) $(TOOLS)/masking/bin/python tests/masking/main.py $(PARTS)

# `make fuzz TARGETS="masks imports" DURATION=60` runs two of the targets for a minute each, in place of ten.
fuzz: tools
	$(INSTALL) cargo-fuzz
	$(TOOLS)/cargo-fuzz/bin/cargo-fuzz build --fuzz-dir tests/fuzz --sanitizer none
	DURATION=$(DURATION) $(ISOLATE) tests/fuzz/run.sh $(TARGETS)

dist:
	$(if $(MEWS_BIN),,cargo build --release --locked)
	@packaging/archive.sh "$(or $(MEWS_BIN),$(TARGET)/release/mews)" "$(TARGET)/dist"

# `make installs WAYS=git` tries one way to install the last commit. Each is a release build.
installs: tools
	$(INSTALL) curl
	tests/install/run.sh $(or $(WAYS),git crates archive)

# Checks each catalog entry's package against npm or PyPI, through your own npm and uv settings.
catalog: tools
	$(if $(MEWS_BIN),,cargo build --locked)
	MEWS_BIN="$(or $(MEWS_BIN),$(TARGET)/debug/mews)" PATH="$(TOOLS)/base/bin:$$PATH" node tests/catalog/check.mjs

tools:
	@$(INSTALL) base npm python

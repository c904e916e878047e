# PKGS narrows a target to some packages and RUN to some tests, as in
#   make test-real PKGS=./test/e2e RUN=TestRealLagMatchesKafkasOwnTools
PKGS ?= ./...
RUN ?=
# WITHOUT is a package that test-real leaves out.
WITHOUT ?=
PORT ?= 9092
# ARGS are the flags of the benchmark or the field trial, as in make bench ARGS='-rows empty'
ARGS ?=
# The field trial's seed, and its folder: by default a new one in bin.
SEED ?= 1
OUT ?=
# What make dist builds, and where. VERSION replaces the version that Go reads from git.
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
DIST ?= dist
VERSION ?=

CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/headway
LINT_VERSION := 2.12.2
LINT := $(CACHE)/golangci-lint-$(LINT_VERSION)/bin/golangci-lint
# One cache for each checkout. Under -trimpath the linter takes another checkout's findings for
# its own, paths included, and then no exclusion by path matches them.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/.lint-cache
HELM_VERSION := 4.2.0
HELM := $(CACHE)/helm-$(HELM_VERSION)/bin/helm
APIDIFF_VERSION := v0.0.0-20261211212107-2c960c75c82f
APIDIFF := $(CACHE)/apidiff-$(APIDIFF_VERSION)/bin/apidiff
# Named by what it holds, so that checkouts share it only when they agree.
PY_TOOLS := $(CACHE)/python-lint-$(firstword $(shell cat .ci/requirements.txt field/clients/python/requirements.txt | cksum))
# RELEASE is the commit of the latest release.
RELEASE ?= df594f6
KAFKA := go run ./internal/testkit/cmd/kafka
NODE_MODULES := node_modules/.package-lock.json

# Linking a package's tests only to run none of them takes seconds. examples/orders is a module of its own.
WITH_REAL_TESTS = $(sort $(dir $(shell grep -rlE '^func Test(Broker|Real)' --include='*_test.go' --exclude-dir=node_modules --exclude-dir=orders .)))
REAL_PKGS = $(if $(filter ./...,$(PKGS)),$(filter-out $(WITHOUT)/,$(WITH_REAL_TESTS)),$(PKGS))

.DEFAULT_GOAL := help
.PHONY: help build dist docs test race race-real test-real test-paced lint lint-js lint-py test-py python-env tidy-check kafka bench check-bench field check-field check-orders test-orders check-api check-dist rabbitmq-4 telegraf

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-11s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/headway
	CGO_ENABLED=0 go build -trimpath -o bin/headway ./cmd/headway

dist: ## Build the archives of PLATFORMS and their checksums, in dist/
	CGO_ENABLED=0 go run -trimpath ./internal/dist -out '$(DIST)' -platforms '$(PLATFORMS)' -version '$(VERSION)'

docs: ## Write the generated reference of the commands
	go test ./internal/cli -run TestReference -update

test: ## Run the tests that need only Go
	go test -run '$(value RUN)' $(PKGS)

# -cpu 1 because the detector itself can crash while two threads fire timers of one
# synctest bubble. It goes by what is ordered, so it needs no parallelism to see a race.
race: ## Run the same tests under the race detector
	CGO_ENABLED=1 go test -race -short -cpu 1 -vet=off -run '$(value RUN)' $(PKGS)

race-real: rabbitmq-4 ## Run the RabbitMQ source's tests on real brokers under the race detector
	CGO_ENABLED=1 go test -race -tags real -vet=off -count=1 -parallel 24 -timeout 15m -run '$(or $(value RUN),^TestReal)' ./rabbitmq

# Without micromamba the tests would pass on Debian's RabbitMQ alone, which has no default delivery limit.
rabbitmq-4:
	@command -v micromamba >/dev/null || { echo 'The tests on RabbitMQ 4 fetch it with micromamba: install that.' >&2; exit 1; }

# -count=1 because a cached pass says nothing about a broker. These tests mostly
# wait, so more of them run at once than a small machine has cores.
test-real: $(NODE_MODULES) rabbitmq-4 ## Run the tests on real Apache Kafka (CONTRIBUTING.md lists what they need)
	$(KAFKA) -- go test -tags real -vet=off -count=1 -p 2 -parallel 24 -timeout 15m -run '$(or $(value RUN),^Test(Broker|Real))' $(REAL_PKGS)

# Their evidence is the pace of real clients, which the starting JVMs of test-real would disturb.
test-paced: ## Run the incidents that are staged in real time on Apache Kafka; wants an idle machine
	$(KAFKA) -- go test -tags real -vet=off -count=1 -parallel 24 -run '$(or $(value RUN),^TestPaced)' ./test/e2e

lint: $(LINT) ## Lint the Go code, tests included
	'$(LINT)' run --build-tags real,dist $(PKGS)

lint-js: $(NODE_MODULES) ## Lint and type-check the JavaScript
	npm run --silent lint

lint-py: $(PY_TOOLS)/ready ## Lint and type-check the Python
	'$(PY_TOOLS)/bin/ruff' check --quiet
	'$(PY_TOOLS)/bin/ruff' format --quiet --diff
	'$(PY_TOOLS)/bin/mypy'

test-py: $(PY_TOOLS)/ready ## Test clients/python, and install it outside the checkout
	cd clients/python && PYTHONPATH=src '$(PY_TOOLS)/bin/python' -m unittest discover -s tests $(if $(value RUN),-k '$(value RUN)')

# Prints the Python that has uvicorn and FastAPI, for test/clients.
python-env: $(PY_TOOLS)/ready
	@echo '$(PY_TOOLS)/bin/python'

tidy-check: ## Check that go.mod and go.sum are tidy
	go mod tidy -diff

kafka: ## Run a real Kafka broker on 127.0.0.1:9092, or PORT (needs Java 17 and Maven)
	@$(KAFKA) -port $(PORT)

bench: ## Run the benchmark on real Kafka (needs Linux, Java 17 and Maven)
	@CGO_ENABLED=0 go build -C bench -o ../bin/bench .
	@bin/bench $(value ARGS)

check-bench: $(LINT) ## Test, lint and tidy-check the benchmark's module, without measuring
	cd bench && go test -vet=off ./... && '$(LINT)' run ./... && go mod tidy -diff

field: ## Run the field trial: stock clients on real Kafka, for 20 minutes (needs Java 17, Maven, Python and Node.js)
	@CGO_ENABLED=0 go build -C field -o ../bin/field .
	@exec bin/field -seed '$(SEED)' -out '$(OUT)' $(value ARGS)

check-field: $(LINT) ## Test, lint and tidy-check the field trial's module, without running it
	cd field && go test -vet=off ./... && '$(LINT)' run ./... && go mod tidy -diff

check-orders: $(LINT) ## Test, lint and tidy-check the example order service, with no broker
	cd examples/orders && go test -vet=off ./... && '$(LINT)' run ./... && go mod tidy -diff

test-orders: $(NODE_MODULES) ## Run that service and its traces on real Kafka and PostgreSQL
	$(KAFKA) -- go test -C examples/orders -tags real -vet=off -count=1 -run '$(or $(value RUN),^TestReal)' .

telegraf: ## Print what Telegraf's Burrow input gathers from the serve --compat burrow whose URL is in ARGS
	@CGO_ENABLED=0 go run -C test/telegraf . $(value ARGS)

check-api: $(APIDIFF) ## Fail on a break of the public Go packages since RELEASE that CHANGELOG.md does not list
	.ci/apidiff '$(APIDIFF)' '$(RELEASE)'

check-dist: $(HELM) ## Try this platform's archive, the Helm chart and a new module, outside the checkout
	PATH='$(dir $(HELM))':"$$PATH" CGO_ENABLED=0 go test -trimpath -tags dist -vet=off -count=1 -parallel 8 -run '$(value RUN)' ./test/dist

# Building these takes minutes, so conda-forge's builds come first.
$(HELM):
	micromamba create -qy -p '$(dir $(@D))' -c conda-forge kubernetes-helm=$(HELM_VERSION) >/dev/null 2>&1 || \
		GOBIN='$(@D)' go install helm.sh/helm/v4/cmd/helm@v$(HELM_VERSION)

$(LINT):
	micromamba create -qy -p '$(dir $(@D))' -c conda-forge golangci-lint=$(LINT_VERSION) >/dev/null 2>&1 || \
		GOBIN='$(@D)' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)

$(APIDIFF):
	GOBIN='$(@D)' go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)

$(PY_TOOLS)/ready:
	python3 -m venv '$(@D)'
	'$(@D)/bin/pip' install --quiet --disable-pip-version-check --no-compile --requirement .ci/requirements.txt
	touch '$@'

$(NODE_MODULES): package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund

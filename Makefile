GO ?= go
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
FUZZTIME ?= 30s
TESTFLAGS ?=
PACKAGES ?= ./...
BENCHFLAGS ?=

# pgrush has no cgo, and one setting lets every target share the build cache. Only -race needs it on.
export CGO_ENABLED ?= 0

PLATFORMS := linux/amd64 linux/arm64 linux/386 darwin/arm64 freebsd/amd64 windows/amd64
PLATFORM := $(shell $(GO) env GOOS)/$(shell $(GO) env GOARCH)
PGRUSH := bin/pgrush$(shell $(GO) env GOEXE)

# giouring reaches into the syscall package, which the linker allows only on request.
RING_PLATFORMS := linux/amd64 linux/arm64
RING_LDFLAGS := -checklinkname=0
RING_PACKAGES := ./uring/... ./readahead/... ./cmd/pgrush/...
has_ring = $(filter $(1),$(RING_PLATFORMS))

# $(call go_for,linux/arm64) is the environment that builds for a platform;
# $(call build_flags,linux/arm64) gives the flags of a release build for it.
go_for = CGO_ENABLED=0 GOOS=$(word 1,$(subst /, ,$(1))) GOARCH=$(word 2,$(subst /, ,$(1)))
build_flags = $(if $(call has_ring,$(1)),-tags giouring) \
	-ldflags '$(if $(call has_ring,$(1)),$(RING_LDFLAGS) )-X main.version=$(VERSION)'

# The command's tests under giouring are left to a full run.
RING_TESTS ?= $(if $(call has_ring,$(PLATFORM)),$(if $(PGRUSH_FULL),$(RING_PACKAGES),./uring/... ./readahead/...))
RUNTESTS := .cache/runtests$(shell $(GO) env GOEXE)
test_flags = $(if $(PGRUSH_FULL),,-short) -timeout 60m $(TESTFLAGS)

# Finds PostgreSQL 18 or fetches it. PGRUSH_PG_VERSIONS asks for others, so then it fetches nothing.
find_postgres = $(if $(PGRUSH_PG_VERSIONS),false,$(RUNTESTS) postgres 18 || { sh .ci/install-postgres 18 && $(RUNTESTS) postgres 18; })

LINT_VERSION := 2.12.2
LINT_DIR := $(CURDIR)/.cache/golangci-lint-$(LINT_VERSION)
GOLANGCI_LINT ?= $(LINT_DIR)/bin/golangci-lint

# The linter's cache holds absolute paths, so another checkout's would report issues that are excused here.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.cache/golangci-lint

# golangci-lint sees the same files on every Linux platform, so one is enough for it.
LINT_PLATFORMS := $(filter-out linux/arm64 linux/386,$(PLATFORMS))

APIDIFF_VERSION := v0.0.0-20261211212107-2c960c75c82f
APIDIFF_DIR := $(CURDIR)/.cache/apidiff-$(APIDIFF_VERSION)

define newline


endef

.PHONY: build test demo bench fuzz lint lint-platforms linter api record-api cross postgres clean

build:
	CGO_ENABLED=0 $(GO) build $(call build_flags,$(PLATFORM)) -o $(PGRUSH) ./cmd/pgrush

# Tests that need a PostgreSQL which could not be had are skipped, and counted.
# Unless PGRUSH_FULL is set, so are the slow ones, and those of older versions.
test: $(RUNTESTS)
	@$(find_postgres) || $(RUNTESTS) postgres || echo "Going on without PostgreSQL."
	@$(if $(PGRUSH_FULL)$(PGRUSH_PG_VERSIONS),,if $(RUNTESTS) postgres 18 >/dev/null 2>&1; then export PGRUSH_PG_VERSIONS=18; fi;) \
		GO="$(GO)" $(RUNTESTS) -- $(test_flags) $(PACKAGES) $(if $(RING_TESTS),-- $(test_flags) -tags giouring -ldflags=$(RING_LDFLAGS) $(RING_TESTS))

demo: build postgres
	$(GO) run ./cmd/pgrush-bench demo --pgrush $(PGRUSH)

bench: build postgres
	$(GO) run ./cmd/pgrush-bench run --pgrush $(PGRUSH) $(BENCHFLAGS)

# go test fuzzes one target at a time.
fuzz:
	@set -e; for package in $$($(GO) list ./...); do \
		listing=$$($(GO) test -list '^Fuzz' $$package); \
		for target in $$(echo "$$listing" | grep '^Fuzz'); do \
			echo "$$package: $$target"; \
			$(GO) test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 10x $$package; \
		done; \
	done

lint: linter
	@unformatted=$$("$$($(GO) env GOROOT)/bin/gofmt" -l cmd readahead restore uring) && \
		test -z "$$unformatted" || { echo "Run gofmt on: $$unformatted"; exit 1; }
	$(GO) vet ./...
	"$(GOLANGCI_LINT)" run ./...

lint-platforms: linter
	$(foreach p,$(PLATFORMS),$(call go_for,$(p)) $(GO) vet ./...$(newline))
	$(foreach p,$(RING_PLATFORMS),$(call go_for,$(p)) $(GO) vet -tags giouring ./...$(newline))
	$(foreach p,$(LINT_PLATFORMS),$(call go_for,$(p)) "$(GOLANGCI_LINT)" run ./...$(newline))
	$(call go_for,linux/amd64) "$(GOLANGCI_LINT)" run --build-tags giouring $(RING_PACKAGES)

# Installed by version, so that go.mod does not pass the linter on to importers.
# Building it takes minutes, so conda-forge's build comes first.
linter:
	@command -v "$(GOLANGCI_LINT)" >/dev/null || \
		{ command -v micromamba >/dev/null && micromamba create --yes --quiet --prefix "$(LINT_DIR)" \
			--override-channels --channel conda-forge golangci-lint=$(LINT_VERSION); } || \
		GOBIN="$(LINT_DIR)/bin" $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)

api: $(APIDIFF_DIR)
	sh .ci/check-api "$(APIDIFF_DIR)/apidiff"

record-api: $(APIDIFF_DIR)
	sh .ci/check-api "$(APIDIFF_DIR)/apidiff" --record

$(APIDIFF_DIR):
	CGO_ENABLED=0 GOBIN="$@" $(GO) install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)

cross:
	$(foreach p,$(PLATFORMS),$(call go_for,$(p)) $(GO) build $(call build_flags,$(p)) -o bin/$(subst /,-,$(p))/ ./cmd/pgrush ./cmd/pgrush-bench$(newline))

# The demo and the benchmark cannot do without a server, so this goes as far as apt-get.
postgres: $(RUNTESTS)
	@$(find_postgres) || $(RUNTESTS) postgres || { sh .ci/install-postgres && $(RUNTESTS) postgres; }

# The go command knows whether this is out of date.
.PHONY: $(RUNTESTS)
$(RUNTESTS):
	@CGO_ENABLED=0 $(GO) build -o $@ ./cmd/internal/runtests

clean:
	rm -rf bin dist .cache

include .dist/dist.mk

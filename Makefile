# Every target but e2e-kind needs only Go, make and git.

GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := bin/golangci-lint-$(GOLANGCI_LINT_VERSION)

KIND_VERSION := v0.33.0
KIND := bin/kind-$(KIND_VERSION)
# Such as kindest/node:v1.34.3. By default, the one that KIND_VERSION was released with.
KIND_NODE_IMAGE ?=

CRANE_VERSION := v0.22.1
CRANE := bin/crane-$(CRANE_VERSION)

BUF_VERSION := v1.75.0
PROTOC_GEN_GO_VERSION := v1.36.12
PROTOC_GEN_GO_GRPC_VERSION := v1.6.2
PROTO_TOOLS := bin/proto-$(BUF_VERSION)-$(PROTOC_GEN_GO_VERSION)-$(PROTOC_GEN_GO_GRPC_VERSION)

# For one package. The end-to-end specs are the longest.
TEST_TIMEOUT ?= 45m
PACKAGES ?= ./...
# Such as -race.
TEST_FLAGS ?=
# Each has its own sandbox. The specs mostly wait, so more than the cores pay.
SPEC_PROCESSES ?= 3
# For e2e-kind and e2e-installed, such as -ginkgo.focus=webapp.
SPEC_FLAGS ?=
EXISTING_CLUSTER_FLAGS = -timeout=0 -ginkgo.timeout=$(TEST_TIMEOUT) -ginkgo.no-color -ginkgo.silence-skips $(SPEC_FLAGS)
SEEDS ?= 500
FIRST_SEED ?= 1
# How many seeds run at a time. A seed mostly waits, so more than the cores pay.
AT_ONCE ?= 8
# How many more seeds run, one at a time, with a restore of etcd.
RESTORES ?= 12
MOVES ?= 60
SOAK_TIMEOUT ?= 4h
FUZZ_TIME ?= 5m
# For bench. KRO and KRO_CRDS are the paths of kro's controller and of its CRDs, or of two versions
# with a comma.
FACADES ?= 200
RUNS ?= 3
# Of workload, chart, scale, shards, objects, latency, fairness and graph, with commas. graph times eight slow stages,
# independent and as a chain.
SCENARIOS ?= workload
# Of segue, kro, kro2, applies and writes. Empty means all.
ENGINES ?=
# Such as -v, or -profiles DIR. -help lists them.
BENCH_FLAGS ?=

IMAGE ?= segue:dev
ARCH ?= $(shell go env GOARCH)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
IMAGE_ARCHES := amd64 arm64
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
RELEASE_BUILD = CGO_ENABLED=0 go build -trimpath -buildvcs=false \
	-ldflags '-s -w -X github.com/segue-project/segue/composition/internal/version.linked=$(VERSION)'

# Turns each package name that go build -v prints into a dot, and passes the rest on.
DOTS := { while IFS= read -r line; do case "$$line" in *[\ :]*) echo "$$line";; *) printf .;; esac; done; echo; }

.DEFAULT_GOAL := help
.PHONY: chart-files image dist release push-release
.PHONY: e2e-kind e2e-installed
.PHONY: help build generate proto lint sandbox-binaries test soak fuzz bench bench-go demo

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-18s%s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build the static binary bin/segue
	@echo "Building bin/segue. The first build takes a few minutes, and prints a dot for each package."
	@rm -f bin/segue
	@CGO_ENABLED=0 go build -v -o bin/segue ./composition/cmd/segue 2>&1 | $(DOTS)
	@test -x bin/segue

generate: ## Regenerate the deep-copy code, the CRDs, the chart's copies of the manifests and docs/reference
	go tool controller-gen object paths=./api/...
	go tool controller-gen crd paths=./api/... output:crd:dir=config/crd/bases
	$(MAKE) --no-print-directory chart-files
	go run ./composition/hack/reference

# A chart cannot read files outside its directory.
chart-files:
	rm -rf config/chart/files
	cd config && for file in crd/bases/* crd/*.yaml rbac/*.yaml default/* unrestricted/* monitoring/*; do \
		case $$file in */kustomization.yaml) continue;; esac; \
		mkdir -p chart/files/$$(dirname $$file) && cp $$file chart/files/$$file || exit; \
	done

image: ## Build the image IMAGE for ARCH as the archive bin/segue-image.tar; needs no Docker
	GOOS=linux GOARCH=$(ARCH) $(RELEASE_BUILD) -o bin/image/segue ./composition/cmd/segue
	go run ./hack/release image -tag $(IMAGE) -version $(VERSION) -o bin/segue-image.tar bin/image/segue

dist: ## Build the command for each of PLATFORMS into bin/dist, with checksums
	rm -rf bin/dist
	for platform in $(PLATFORMS); do \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} $(RELEASE_BUILD) -o bin/platforms/$$platform/segue ./composition/cmd/segue || exit; \
	done
	go run ./hack/release dist -version $(VERSION) -o bin/dist $(PLATFORMS:%=bin/platforms/%/segue)

release: dist ## Add the image IMAGE for both architectures, the chart and install.yaml to bin/dist
	go run ./hack/release chart -tag $(IMAGE) -version $(VERSION) -o bin/dist config/chart
	for arch in $(IMAGE_ARCHES); do \
		go run ./hack/release image -tag $(IMAGE) -version $(VERSION) -o bin/dist/image_linux_$$arch.tar bin/platforms/linux/$$arch/segue || exit; \
	done
	bin/platforms/$$(go env GOHOSTOS)/$$(go env GOHOSTARCH)/segue install --dry-run --image $(IMAGE) > bin/dist/install.yaml
	cd bin/dist && sha256sum segue-*.tgz image_*.tar install.yaml >> checksums.txt

push-release: $(CRANE) ## Push the images that make release has built, as the one image IMAGE
	for arch in $(IMAGE_ARCHES); do $(CRANE) push bin/dist/image_linux_$$arch.tar $(IMAGE)-$$arch || exit; done
	$(CRANE) index append --docker-empty-base --tag $(IMAGE) $(IMAGE_ARCHES:%=--manifest $(IMAGE)-%)

proto: $(PROTO_TOOLS)/buf ## Regenerate the gRPC code from api/expanderpb/expander.proto
	PATH="$(CURDIR)/$(PROTO_TOOLS):$$PATH" $< generate --template api/expanderpb/buf.gen.yaml

lint: $(GOLANGCI_LINT) ## Run golangci-lint on the code and the tests
	$(GOLANGCI_LINT) run $(PACKAGES)

sandbox-binaries: ## Fetch or build the sandbox's control plane, once
	go run ./composition/sandbox/internal/fetch

# Some tests build the controller themselves, so Go's test cache would miss a change to it.
test: sandbox-binaries ## Run the unit tests, a short fault test and the end-to-end specs
	go test -count=1 $(TEST_FLAGS) -timeout $(TEST_TIMEOUT) $$(go list ./... | grep -v '/tests$$')
	go tool ginkgo $(TEST_FLAGS) --procs $(SPEC_PROCESSES) --timeout $(TEST_TIMEOUT) --no-color --silence-skips ./tests

e2e-kind: build image $(KIND) ## Run the specs on a new kind cluster; needs Docker or Podman
	tests/kind.sh $(KIND) $(IMAGE) '$(KIND_NODE_IMAGE)' $(EXISTING_CLUSTER_FLAGS)

e2e-installed: image sandbox-binaries ## Run the image as a Pod would, in a sandbox, and the specs against it
	go run ./tests/internal/installed bin/segue-image.tar $(EXISTING_CLUSTER_FLAGS)

soak: sandbox-binaries ## Run the fault test on many seeds
	go test $(TEST_FLAGS) -v -count=1 -timeout $(SOAK_TIMEOUT) ./tests/fault -run 'TestSeeds|TestRestores|TestMoves' -restores=$(RESTORES) -moves=$(MOVES) -seeds=$(SEEDS) -first-seed=$(FIRST_SEED) -at-once=$(AT_ONCE)

fuzz: ## Run each fuzz target for FUZZ_TIME
	@grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z]*' . | while IFS=': ' read -r file _ target; do \
		go test "$$(dirname "$$file")" -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZ_TIME) || exit; \
	done

bench: build ## Measure Segue on a sandbox, beside a bare client and, with KRO and KRO_CRDS, kro
	go run ./tests/bench -segue bin/segue -kro "$(KRO)" -kro-crds "$(KRO_CRDS)" -facades $(FACADES) -runs $(RUNS) \
		-scenarios "$(SCENARIOS)" -engines "$(ENGINES)" $(BENCH_FLAGS)

bench-go: sandbox-binaries ## Run the Go benchmarks, such as each expander's
	go test -p 1 -run '^$$' -bench . -benchmem $(PACKAGES)

demo: build ## Show a facade's life in a sandbox, with an edit that ships while its cache is down
	go run ./samples/demo bin/segue

# Installed, not listed in go.mod, so that its dependencies do not move ours.
$(GOLANGCI_LINT):
	GOBIN="$(CURDIR)/bin" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
	mv bin/golangci-lint $@

# Likewise.
$(KIND):
	GOBIN="$(CURDIR)/bin" go install sigs.k8s.io/kind@$(KIND_VERSION)
	mv bin/kind $@

# Likewise.
$(CRANE):
	GOBIN="$(CURDIR)/bin" go install github.com/google/go-containerregistry/cmd/crane@$(CRANE_VERSION)
	mv bin/crane $@

# Likewise. buf comes last, so that it stands for all three.
$(PROTO_TOOLS)/buf:
	GOBIN="$(CURDIR)/$(@D)" go install google.golang.org/protobuf/cmd/protoc-gen-go@$(PROTOC_GEN_GO_VERSION)
	GOBIN="$(CURDIR)/$(@D)" go install google.golang.org/grpc/cmd/protoc-gen-go-grpc@$(PROTOC_GEN_GO_GRPC_VERSION)
	GOBIN="$(CURDIR)/$(@D)" go install github.com/bufbuild/buf/cmd/buf@$(BUF_VERSION)

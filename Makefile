GOLANGCI_LINT := go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0
BUF           := go run github.com/bufbuild/buf/cmd/buf@v1.76.0
# Cluster tests run a binary that the test cache cannot see into, and mostly wait, so several share a core.
GO_TEST       := go test -count=1 -parallel=6

.PHONY: build run test test-interop lint format generate

build: ## Builds build/tideline.
	go build -o build/tideline ./cmd/tideline

run: build ## Starts three replicas, a sample table and two executors.
	@exec build/tideline dev

test: ## Unit, property and cluster tests. Needs only Go.
	$(GO_TEST) ./...

test-interop: ## Tests against real servers and readers.
	$(GO_TEST) -tags interop -run Interop -timeout 20m ./...

lint:
	$(GOLANGCI_LINT) run
	$(BUF) lint
	$(BUF) format --diff --exit-code

format:
	$(GOLANGCI_LINT) fmt
	$(BUF) format --write

generate: ## Regenerates the gRPC code from the .proto files.
	$(BUF) generate --template transport/api/buf.gen.yaml

# Run by `make proto`, from the root of the repository.
version: v2
inputs:
- directory: .
  paths: [api/expanderpb/expander.proto]
plugins:
- {local: protoc-gen-go, out: ., opt: paths=source_relative}
- {local: protoc-gen-go-grpc, out: ., opt: paths=source_relative}

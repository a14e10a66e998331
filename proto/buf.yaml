version: v2
lint:
  use:
    - STANDARD
  ignore:
    - grpc # Its names are fixed by gRPC.

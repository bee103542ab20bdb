version: v2
modules:
  - path: transport/api/proto
lint:
  use: [STANDARD, COMMENT_SERVICE, COMMENT_RPC]
breaking:
  use: [WIRE_JSON]

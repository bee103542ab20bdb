// Package api is Tideline's gRPC protocol: the code generated from the files in proto/,
// and the conversions that both ends of it need.
package api

import (
	"strings"
	"time"
)

const (
	// MaxMessageBytes bounds a reply. It leaves room for the largest timeline that a table may have.
	MaxMessageBytes = 256 << 20
	// StreamWindow is fixed, because gRPC otherwise follows each message with a ping to tune it,
	// which doubles the packets of a watch.
	StreamWindow = 1 << 20
	// ConnectionWindow is what all streams of a connection share.
	ConnectionWindow = 16 << 20
	// KeepaliveInterval is how often a client may send HTTP/2 pings. gRPC allows no less.
	KeepaliveInterval = 10 * time.Second
)

// Text makes a string fit for a protobuf field, which must be UTF-8. A file's name need not be.
func Text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

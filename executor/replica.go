package executor

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tideline/tideline/transport/api"
)

// replica is one connection to one address.
type replica struct {
	address string
	conn    *grpc.ClientConn
	// replaced is closed when new calls go elsewhere.
	replaced chan struct{}
	// leave closes the connection, which cancels the calls on it.
	leave context.CancelFunc
}

// dial returns a replica that is left when ctx ends, at the latest.
func dial(ctx context.Context, address string, extra []grpc.DialOption) (*replica, error) {
	// passthrough resolves the name anew for each connection, and asks DNS for nothing else.
	conn, err := grpc.NewClient("passthrough:///"+address, slices.Concat([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStaticStreamWindowSize(api.StreamWindow),
		grpc.WithStaticConnWindowSize(api.ConnectionWindow),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(api.MaxMessageBytes)),
	}, extra)...)
	if err != nil {
		return nil, err
	}
	ctx, leave := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { _ = conn.Close() }) // fails only if it is closed already
	return &replica{address: address, conn: conn, replaced: make(chan struct{}), leave: leave}, nil
}

// run makes one attempt, and releases whatever stream it leaves open.
func (r *replica) run(ctx context.Context, try attempt) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return try(ctx, r.conn)
}

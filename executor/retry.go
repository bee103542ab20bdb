package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tideline/tideline/transport/api"
)

const (
	firstPause = 10 * time.Millisecond
	maxPause   = 400 * time.Millisecond
)

// attempt is one try of a call. Its context also ends when the client leaves that replica.
// An error that is no gRPC status is final, and reaches the caller as it is.
type attempt func(ctx context.Context, conn grpc.ClientConnInterface) error

// invoke makes a unary call, within the client's timeout.
func invoke[Stub, Request, Reply any](
	ctx context.Context, c *Client,
	newStub func(grpc.ClientConnInterface) Stub,
	method func(Stub, context.Context, *Request, ...grpc.CallOption) (*Reply, error),
	request *Request,
) (reply *Reply, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	err = c.retry(ctx, func(ctx context.Context, conn grpc.ClientConnInterface) (err error) {
		reply, err = method(newStub(conn), ctx, request)
		return err
	})
	return reply, err
}

// whileProgressing is the client's timeout for a call that may take any time as long as it moves.
// The context ends once the timeout has passed without a call to the timer's Reset.
func (c *Client) whileProgressing(ctx context.Context) (context.Context, *time.Timer, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stalled := time.AfterFunc(c.timeout, func() { cancel(context.DeadlineExceeded) })
	return ctx, stalled, func() {
		stalled.Stop()
		cancel(nil)
	}
}

// retry repeats an attempt until it succeeds, fails for good, or ctx ends.
func (c *Client) retry(ctx context.Context, try attempt) error {
	var history failures
	for pause := firstPause; ; pause = min(2*pause, maxPause) {
		replica, err := c.replicas.use(ctx)
		if err != nil {
			return err
		}
		began := time.Now()
		slow := time.AfterFunc(pingInterval, c.replicas.checkNow) // the next ping may be far off
		err = replica.run(ctx, try)
		if slow.Stop(); err == nil {
			return nil
		}
		if time.Since(began) > maxPause {
			pause = firstPause // it had been working, as a watch does
		}
		lost := status.Code(err) == codes.Unavailable && api.FailureOf(err) == nil
		wait, err := history.judge(ctx, replica, err)
		if err != nil {
			return err
		}
		var moved <-chan struct{}
		if wait == 0 {
			wait, moved = pause, replica.replaced
			if lost && pause > firstPause { // the first time, only the connection may have broken
				wait += c.replicas.slack()
			}
			c.replicas.checkNow()
		}
		select {
		case <-time.After(wait + rand.N(wait/2+1)):
		case <-moved:
		case <-c.ctx.Done():
		case <-ctx.Done():
			return history.giveUp(ctx)
		}
	}
}

// failures remembers why a call's attempts failed, so that its time-out can name the cause.
type failures struct {
	said    *Error // the last that a replica said, which tells more than any broken connection
	trouble string
}

// judge returns the call's final error, or else how long the cluster asked it to wait, if it did.
func (f *failures) judge(ctx context.Context, replica *replica, err error) (time.Duration, error) {
	st, isStatus := status.FromError(err)
	if !isStatus {
		return 0, err
	}
	said, ok := fromReplica(err)
	switch {
	case ok && errors.Is(said, ErrUnavailable):
		f.said = said
		return 0, nil
	case ok && errors.Is(said, ErrBusy):
		if deadline, bounded := ctx.Deadline(); bounded && time.Until(deadline) < said.RetryAfter {
			return 0, said
		}
		f.said = said
		return max(said.RetryAfter, firstPause), nil
	case ok:
		return 0, said
	}
	switch st.Code() {
	case codes.Canceled, codes.DeadlineExceeded:
		f.trouble = cmp.Or(f.trouble, "no answer from "+replica.address)
	case codes.Unavailable:
		f.trouble = fmt.Sprintf("no replica is reachable at %s (%s): %s", replica.address, api.Trouble(err), advice(st.Message()))
	case codes.ResourceExhausted:
		return 0, &Error{Kind: ErrLimit, Message: fmt.Sprintf("the call is too large for %s: %s", replica.address, strings.TrimPrefix(st.Message(), "grpc: "))}
	default:
		return 0, &Error{Kind: ErrInvalid, Message: fmt.Sprintf("%s cannot take the call: %s", replica.address, api.Trouble(err))}
	}
	return 0, nil
}

func (f *failures) giveUp(ctx context.Context) error {
	cause := context.Cause(ctx)
	if !errors.Is(cause, context.DeadlineExceeded) {
		return cause
	}
	last := Error{Kind: ErrUnavailable, Message: f.trouble}
	if f.said != nil {
		last = *f.said
	}
	last.Message, last.contextErr = "timed out: "+last.Message, context.DeadlineExceeded
	return &last
}

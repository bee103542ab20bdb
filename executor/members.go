package executor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"

	"google.golang.org/grpc"

	"github.com/tideline/tideline/transport/api"
)

// Member returns the member with that name, address or ID, or fails with [ErrInvalid].
func (s Status) Member(which string) (Member, error) {
	var names []string
	for _, m := range s.Members {
		if which != "" && slices.Contains([]string{m.Name, m.Address, m.ID}, which) {
			return m, nil
		}
		names = append(names, m.Name)
	}
	return Member{}, &Error{Kind: ErrInvalid, Message: fmt.Sprintf("no member is named %q: the members are %s", which, strings.Join(names, ", "))}
}

// RemoveMember takes a member, by its name, address or ID, out of the cluster for good: it stops,
// and can return only with an empty data folder. It fails with [ErrInvalid] if the quorum needs it.
func (c *Client) RemoveMember(ctx context.Context, which string) (Member, error) {
	status, err := c.Status(ctx)
	if err != nil {
		return Member{}, err
	}
	member, err := status.Member(which)
	if err == nil {
		_, err = invoke(ctx, c, api.NewMemberServiceClient, api.MemberServiceClient.RemoveMember, &api.RemoveMemberRequest{Id: member.ID})
	}
	return member, err
}

// TransferLeader hands the lead to a voter, or with "" to the best placed one. It returns the new leader's name.
func (c *Client) TransferLeader(ctx context.Context, to string) (string, error) {
	status, err := c.Status(ctx)
	if err != nil {
		return "", err
	}
	leader, _ := status.Member(status.Leader) // it lists itself
	successor, err := status.Member(to)
	if err != nil && to != "" {
		return "", err
	}
	request := &api.TransferLeaderRequest{FromId: leader.ID, ToId: successor.ID}
	reply, err := invoke(ctx, c, api.NewMemberServiceClient, api.MemberServiceClient.TransferLeader, request)
	return reply.GetLeader().GetName(), err
}

// SetPlacement changes how many members vote unless voters is 0, and the leader's zone unless that
// is nil. The leader then works towards it, as far as the members allow.
func (c *Client) SetPlacement(ctx context.Context, voters int, leaderZone *string) (Placement, error) {
	if voters < 0 || voters > math.MaxInt16 {
		return Placement{}, &Error{Kind: ErrInvalid, Message: fmt.Sprintf("a cluster has 3 or 5 voters, not %d", voters)}
	}
	request := &api.SetPlacementRequest{Voters: uint32(voters), LeaderZone: leaderZone}
	reply, err := invoke(ctx, c, api.NewMemberServiceClient, api.MemberServiceClient.SetPlacement, request)
	return placementOf(reply.GetPlacement()), err
}

// Backup overwrites a file with the cluster's state, for `tideline restore`. After a failover it
// starts the file again. The client's timeout bounds each wait for data, not the whole.
func (c *Client) Backup(ctx context.Context, level Consistency, file *os.File) error {
	ctx, stalled, cancel := c.whileProgressing(ctx)
	defer cancel()
	return c.retry(ctx, func(ctx context.Context, conn grpc.ClientConnInterface) error {
		stream, err := api.NewMemberServiceClient(conn).Backup(ctx, &api.BackupRequest{Consistency: level.onWire()})
		if err != nil {
			return err
		}
		for written := int64(0); ; {
			chunk, err := stream.Recv()
			if errors.Is(err, io.EOF) {
				return file.Truncate(written)
			} else if err != nil {
				return err
			}
			stalled.Stop() // a slow disk is not the cluster's fault
			n, err := file.WriteAt(chunk.GetData(), written)
			if err != nil {
				return err
			}
			written += int64(n)
			stalled.Reset(c.timeout)
		}
	})
}

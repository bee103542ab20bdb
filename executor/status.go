package executor

import (
	"context"
	"strings"

	"github.com/tideline/tideline/transport/api"
)

// Role is a member's part in the cluster.
type Role string

// The roles. A reader holds a copy and does not vote.
const (
	Leader   Role = "leader"
	Follower Role = "follower"
	Reader   Role = "reader"
)

// Member describes one replica.
type Member struct {
	// ID is generated with its data folder, so a wiped replica is a new member.
	ID      string
	Name    string
	Address string
	Zone    string
	Role    Role
	// Healthy means that the leader reaches it, and it has caught up.
	Healthy      bool
	AppliedIndex uint64
}

// Status is the leader's view of the cluster.
type Status struct {
	// Leader is the leader's name.
	Leader  string
	Term    uint64
	Epoch   string
	Members []Member
}

// Status asks the leader, and so fails with [ErrUnavailable] while there is no quorum.
func (c *Client) Status(ctx context.Context) (Status, error) {
	reply, err := invoke(ctx, c, api.NewClusterServiceClient, api.ClusterServiceClient.Status, &api.StatusRequest{})
	status := Status{Leader: reply.GetLeader(), Term: reply.GetTerm(), Epoch: reply.GetEpoch()}
	for _, m := range reply.GetMembers() {
		status.Members = append(status.Members, Member{
			ID:           m.GetMember().GetId(),
			Name:         m.GetMember().GetName(),
			Address:      m.GetMember().GetAddress(),
			Zone:         m.GetMember().GetZone(),
			Role:         Role(strings.ToLower(strings.TrimPrefix(m.GetRole().String(), "ROLE_"))),
			Healthy:      m.GetHealthy(),
			AppliedIndex: m.GetAppliedIndex(),
		})
	}
	return status, err
}

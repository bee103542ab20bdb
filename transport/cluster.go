package transport

import (
	"context"

	"github.com/tideline/tideline/transport/api"
	"github.com/tideline/tideline/transport/peer"
)

type clusterService struct {
	api.UnimplementedClusterServiceServer
	server *Server
}

func (s clusterService) Ping(context.Context, *api.PingRequest) (*api.PingResponse, error) {
	return &api.PingResponse{
		Self:         peer.FromMember(s.server.node.Self()),
		Ready:        s.server.ready(),
		AppliedIndex: s.server.node.State().Index,
		Current:      s.server.ready() && s.server.node.Current(),
		Members:      s.members(),
	}, nil
}

func (s clusterService) Status(ctx context.Context, _ *api.StatusRequest) (*api.StatusResponse, error) {
	leader := leaderIn(ctx)
	if _, err := leader.Confirm(ctx); err != nil {
		return nil, err
	}
	replica := s.server.node
	return &api.StatusResponse{Leader: replica.Self().Name, Members: s.members(), Term: leader.Term(), Epoch: replica.Epoch()}, nil
}

func (s clusterService) members() []*api.MemberStatus {
	var members []*api.MemberStatus
	for _, member := range s.server.node.Members() {
		role := api.Role_ROLE_READER
		if member.Leader {
			role = api.Role_ROLE_LEADER
		} else if member.Voter {
			role = api.Role_ROLE_FOLLOWER
		}
		members = append(members, &api.MemberStatus{
			Member:       peer.FromMember(member.Member),
			Role:         role,
			Healthy:      member.Healthy,
			AppliedIndex: member.AppliedIndex,
		})
	}
	return members
}

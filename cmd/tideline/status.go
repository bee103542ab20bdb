package main

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tideline/tideline/executor"
)

type statusJSON struct {
	Leader  string       `json:"leader"`
	Term    uint64       `json:"term"`
	Epoch   string       `json:"epoch"`
	Members []memberJSON `json:"members"`
}

type memberJSON struct {
	ID           string        `json:"id"`
	Name         string        `json:"name"`
	Address      string        `json:"address"`
	Zone         string        `json:"zone"`
	Role         executor.Role `json:"role"`
	Healthy      bool          `json:"healthy"`
	AppliedIndex uint64        `json:"applied_index"`
}

func newStatusCommand() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:     "status",
		Short:   "Show the leader and the members",
		Long:    "Show the leader and the members. A member is healthy if the leader reaches it and it has caught up.",
		Example: "  tideline status --endpoints 127.0.0.1:7420",
		Args:    exactly(),
	}, func(ctx context.Context, s *session, _ []string) error {
		status, err := s.Status(ctx)
		if err != nil {
			return err
		}
		result := statusJSON{Leader: status.Leader, Term: status.Term, Epoch: status.Epoch}
		rows := [][]string{{"NAME", "ADDRESS", "ZONE", "ROLE", "HEALTHY", "APPLIED"}}
		for _, m := range status.Members {
			result.Members = append(result.Members, memberJSON(m))
			rows = append(rows, []string{m.Name, m.Address, m.Zone, string(m.Role), yesNo(m.Healthy), strconv.FormatUint(m.AppliedIndex, 10)})
		}
		return s.result(result, func() error { return s.table(rows...) })
	})
}

func yesNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

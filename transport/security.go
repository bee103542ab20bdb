package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"

	"github.com/tideline/tideline/metasync/store"
	"github.com/tideline/tideline/node"
	"github.com/tideline/tideline/transport/guard"
)

// checkExposure refuses what is unsafe without TLS, unless the operator has asked for it.
func (l Listen) checkExposure(ip net.IP) error {
	switch {
	case l.Security.TLSDir != "" || l.Insecure:
		return nil
	case !ip.IsLoopback():
		return fmt.Errorf("%s is not a loopback address, and anyone who reaches it could read and change the cluster: secure it with --tls-dir (see `tideline certs`), or add --insecure to allow that", l.Address)
	case l.Security.TokensFile != "":
		return errors.New("without TLS, tokens leave the peer port open to anyone who reaches it: add --tls-dir (see `tideline certs`), or --insecure to allow that")
	default:
		return nil
	}
}

// secure sets the guard before the ports.
func (s *Server) secure(security guard.Config, config node.Config, ports ports) (err error) {
	s.guard, err = guard.New(security, guard.Replica{
		Address:  config.Address,
		Loopback: ports.web.Addr().(*net.TCPAddr).IP.IsLoopback(),
		TableAt: func(ctx context.Context, location string) (string, error) {
			return s.tableAt(ctx, config.Roots, location)
		},
		Log: cmp.Or(config.Logger, slog.New(slog.DiscardHandler)),
	})
	if err == nil {
		s.network.TLS, s.network.Refused = s.guard.PeerTLS(), s.guard.PeerRefused
	}
	return err
}

// tableAt returns the name of the table at any spelling of a location, or "" if there is none.
func (s *Server) tableAt(ctx context.Context, roots *store.Roots, location string) (string, error) {
	if table, ok := s.node.State().TableAt(location); ok {
		return table.Name, nil // so that a lock's renewals do not depend on storage
	}
	resolved, err := roots.Resolve(location)
	if err != nil {
		return "", nil //nolint:nilerr // the reason would tell of files that the caller may not see
	}
	if table, ok := s.node.State().TableAt(resolved.String()); ok {
		return table.Name, nil
	}
	state, err := s.node.ReadState(ctx, node.Linearizable, node.Cursor{}) // this replica may only be behind
	if err != nil {
		return "", err
	}
	if table, ok := state.TableAt(resolved.String()); ok {
		return table.Name, nil
	}
	return "", nil
}

// webHandler serves the routes, each to the callers that it is for.
func (s *Server) webHandler() http.Handler {
	mux := http.NewServeMux()
	for _, route := range s.routes() {
		if route.probe {
			mux.Handle(route.pattern, route.handler)
		} else {
			mux.Handle(route.pattern, s.guard.Route(route.role, route.checksTables, route.handler))
		}
	}
	return mux
}

package transport

import (
	"net/http"

	"github.com/tideline/tideline/transport/auth"
)

// webHandler serves the routes, each to the callers that it is for.
func (s *Server) webHandler() http.Handler {
	mux := http.NewServeMux()
	for _, route := range s.routes() {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) {
			route.handler(w, r.WithContext(auth.With(r.Context(), auth.Anonymous)))
		})
	}
	return mux
}

// Package auth knows who is calling, and what they may do. It knows nothing of gRPC or HTTP.
//
// Invariant: whatever is not stated is refused. The zero [Caller] may do nothing.
package auth

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

var (
	// ErrUnauthenticated means that a call carries no credentials, or unknown ones.
	ErrUnauthenticated = errors.New("not authenticated")
	// ErrDenied means that the caller's role is too low, or is for other tables.
	ErrDenied = errors.New("permission denied")
)

// Role is how much a caller may do. Each may do all that the ones before it may.
type Role int

// The roles, numbered as the API's AccessRole.
const (
	Reader Role = iota + 1
	Writer
	Admin
)

var roleNames = []string{"none", "reader", "writer", "admin"}

func (r Role) String() string { return roleNames[r] }

// ParseRole accepts a role's name in any letter case.
func ParseRole(name string) (Role, error) {
	if role := Role(slices.Index(roleNames, strings.ToLower(name))); role >= Reader {
		return role, nil
	}
	return 0, errors.New("the role must be reader, writer or admin")
}

// Caller is who makes a call.
type Caller struct {
	Name string
	Role Role
	// Tables limits the role to these names, in which * stands for any text. Empty, there is no limit.
	Tables []string
}

// Anonymous is every caller of a replica that asks for no credentials.
var Anonymous = Caller{Name: "anonymous", Role: Admin}

// Limited reports whether the caller's role is for some tables only.
func (c Caller) Limited() bool { return len(c.Tables) > 0 }

// MayUse reports whether the caller's role holds for a table. The empty name stands for a
// location with no table, which no limited caller may use.
func (c Caller) MayUse(table string) bool {
	if !c.Limited() {
		return c.Role >= Reader
	}
	return table != "" && slices.ContainsFunc(c.Tables, func(pattern string) bool {
		matched, _ := path.Match(pattern, table) // a malformed pattern matches nothing
		return matched
	})
}

// CheckRole returns [ErrDenied] if the caller's role is below the needed one.
func (c Caller) CheckRole(needed Role) error {
	if c.Role < needed {
		return fmt.Errorf("%w: this needs the %s role, and %s has the %s role", ErrDenied, needed, c.Name, c.Role)
	}
	return nil
}

// CheckTable is [Caller.MayUse] as an error. It does not give away whether the table exists.
func (c Caller) CheckTable(table string) error {
	if !c.MayUse(table) {
		return fmt.Errorf("%w: %s may use only the tables %s", ErrDenied, c.Name, strings.Join(c.Tables, ", "))
	}
	return nil
}

type callerKey struct{}

// With returns a context for work that is done on the caller's behalf.
func With(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// From returns on whose behalf a handler runs.
func From(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}

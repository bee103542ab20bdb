package fsm

// Member describes a replica. Who belongs to the cluster, and who votes, is Raft's to say;
// this is how a new leader still knows the name and zone of a member that is down.
type Member struct {
	// ID is generated with the replica's data folder, and dies with it.
	ID   string `cbor:"1,keyasint"`
	Name string `cbor:"2,keyasint"`
	// Address is where clients reach it.
	Address string `cbor:"3,keyasint"`
	Zone    string `cbor:"4,keyasint,omitempty"`
}

// SetMember records or updates a member's description.
type SetMember struct {
	Member Member `cbor:"1,keyasint"`
}

func (SetMember) kind() kind { return kindSetMember }

func (c SetMember) apply(u *update) (None, error) {
	u.members = u.members.with(c.Member.ID, c.Member)
	return None{}, nil
}

// ForgetMember drops the description of a member that has left.
type ForgetMember struct {
	ID string `cbor:"1,keyasint"`
}

func (ForgetMember) kind() kind { return kindForgetMember }

func (c ForgetMember) apply(u *update) (None, error) {
	u.members = u.members.without(c.ID)
	return None{}, nil
}

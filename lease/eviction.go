package lease

// Eviction says of a waiter that room is bound to it, which leases that were told to stop are about to give up.
type Eviction struct {
	// Victims are up to 8 of the leases which were told to stop for the waiter, still have their slots, and may be seen by the
	// caller.
	Victims []ID `json:"victims,omitempty"`
	// More is set if there are other victims.
	More bool `json:"more,omitempty"`
	// In is what was left of the last victim's grace when the answer was made. The room is free once the victims have
	// gone, which can be sooner or later than that.
	In Duration `json:"in"`
}

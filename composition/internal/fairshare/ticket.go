package fairshare

import (
	"cmp"
	"container/list"
)

// Ticket is one request to a Pool. It waits, or has been granted.
type Ticket struct {
	pool     *Pool
	account  *account
	priority Priority
	granted  func(Priority)
	// place is nil unless the Ticket waits.
	place *list.Element
}

// Waits says whether the Ticket has yet to be granted.
func (t *Ticket) Waits() bool {
	t.pool.mu.Lock()
	defer t.pool.mu.Unlock()
	return t.place != nil
}

// Raise gives a Ticket that waits the priority Normal.
func (t *Ticket) Raise() {
	p := t.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if t.place == nil || t.priority == Normal {
		return
	}
	p.dequeue(t)
	t.priority = Normal
	p.enqueue(t)
	p.dispatch()
}

// Release gives back what was granted, or ends the wait. It must be called once.
func (t *Ticket) Release() {
	p := t.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if t.place != nil {
		p.dequeue(t)
	} else {
		p.held--
		for _, u := range t.account.usages() {
			u.held--
		}
	}
	p.closeIfIdle(t.account)
	p.dispatch()
}

// precedes orders the requests of different tenants: by priority, and then by who has gone
// longer without a grant.
func (t *Ticket) precedes(other *Ticket) bool {
	a, b := t.account, other.account
	return cmp.Or(
		cmp.Compare(t.priority, other.priority),
		cmp.Compare(max(a.kind.lastGrant, a.namespace.lastGrant), max(b.kind.lastGrant, b.namespace.lastGrant)),
		cmp.Compare(a.own.lastGrant, b.own.lastGrant),
	) < 0
}

// Package fairshare divides the workers, or the render slots, between tenants.
//
// Its invariants:
//   - A tenant that is alone can hold the pool's whole size.
//   - A tenant that holds less than its share does not wait for the others. It takes from a reserve.
//   - No Composition and no namespace is given more while it holds as much as is left. So one
//     can hold half of the pool with its reserve, a second half of the rest, and so on.
//   - Compositions and namespaces that wait take turns. One tenant's requests are served by
//     priority, and then in order.
package fairshare

import (
	"cmp"
	"container/list"
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/kube"
)

// Tenant is the facades of one Composition in one namespace.
type Tenant struct {
	kind      schema.GroupKind
	namespace string
}

// TenantOf returns a facade's tenant. A cluster-scoped facade counts as a namespace of its own,
// since nothing tells whom it is for.
func TenantOf(facade kube.Ref) Tenant {
	return Tenant{kind: facade.GroupKind(), namespace: cmp.Or(facade.Namespace, "/"+facade.Name)}
}

// Priority orders the requests that wait.
type Priority int

// The priorities.
const (
	Normal Priority = iota
	// Low leaves more of the reserve free, so that it does not keep Normal requests waiting.
	Low
)

// Pool is a semaphore that is fair to tenants.
type Pool struct {
	size, reserve int

	mu         sync.Mutex
	held       int
	grants     uint64
	kinds      map[schema.GroupKind]*usage
	namespaces map[string]*usage
	accounts   map[Tenant]*account
	// waiting holds the accounts that have a request waiting, in the order of their arrival.
	waiting []*account
}

// usage is what a tenant, a Composition or a namespace has of a pool. It is kept only while
// there is a Ticket for it.
type usage struct {
	held, tenants int
	// lastGrant is what the pool's count of grants was at the latest one.
	lastGrant uint64
}

// account is the state of one tenant.
type account struct {
	tenant               Tenant
	own, kind, namespace *usage
	// queues holds the Tickets that wait, by priority.
	queues [Low + 1]list.List
}

// New returns a pool that grants size requests at a time, and up to reserve more to the tenants
// that hold less than their share.
func New(size, reserve int) *Pool {
	return &Pool{
		size: size, reserve: reserve,
		kinds: map[schema.GroupKind]*usage{}, namespaces: map[string]*usage{}, accounts: map[Tenant]*account{},
	}
}

// Request returns a Ticket that may have to wait. If it does, granted is called when the wait
// ends, with the pool locked.
func (p *Pool) Request(tenant Tenant, priority Priority, granted func(Priority)) (ticket *Ticket, waits bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	ticket = &Ticket{pool: p, account: p.open(tenant), priority: priority, granted: granted}
	if p.admits(ticket.account, priority) {
		p.grant(ticket.account)
		return ticket, false
	}
	p.enqueue(ticket)
	return ticket, true
}

// Acquire waits for a Ticket. It returns nil if ctx ends first.
func (p *Pool) Acquire(ctx context.Context, tenant Tenant) *Ticket {
	granted := make(chan struct{})
	ticket, waits := p.Request(tenant, Normal, func(Priority) { close(granted) })
	if !waits {
		return ticket
	}
	select {
	case <-granted:
		return ticket
	case <-ctx.Done():
		ticket.Release()
		return nil
	}
}

// TryAcquire returns nil if it would have to wait.
func (p *Pool) TryAcquire(tenant Tenant) *Ticket {
	ticket, waits := p.Request(tenant, Normal, func(Priority) {})
	if waits {
		ticket.Release()
		return nil
	}
	return ticket
}

// Charge counts work that runs whether or not the pool has room.
func (p *Pool) Charge(tenant Tenant) *Ticket {
	p.mu.Lock()
	defer p.mu.Unlock()
	ticket := &Ticket{pool: p, account: p.open(tenant)}
	p.grant(ticket.account)
	return ticket
}

// IsUsedBy says whether a tenant has a Ticket, or at least three others of its Composition or
// of its namespace have.
func (p *Pool) IsUsedBy(tenant Tenant) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	hasSeveral := func(group *usage) bool { return group != nil && group.tenants > 2 }
	return p.accounts[tenant] != nil || hasSeveral(p.kinds[tenant.kind]) || hasSeveral(p.namespaces[tenant.namespace])
}

// admits says whether a request can be granted now.
func (p *Pool) admits(a *account, priority Priority) bool {
	left := p.size + p.reserve - p.held
	held := max(a.kind.held, a.namespace.held)
	if priority == Low {
		held *= 2
	}
	return held < left && (p.held < p.size || a.own.held < p.shareOf(a))
}

// shareOf divides the pool between the Compositions, and a Composition's part between its
// namespaces. It also does that the other way round, and returns the larger result. So neither
// a Composition in many namespaces nor a namespace with many Compositions makes it small.
func (p *Pool) shareOf(a *account) int {
	parts := min(len(p.kinds)*a.kind.tenants, len(p.namespaces)*a.namespace.tenants)
	return max(1, p.size/parts)
}

func (p *Pool) grant(a *account) {
	p.held++
	p.grants++
	for _, u := range a.usages() {
		u.held++
		u.lastGrant = p.grants
	}
}

// dispatch grants every waiting request that the pool admits.
func (p *Pool) dispatch() {
	for ticket := p.next(); ticket != nil; ticket = p.next() {
		p.dequeue(ticket)
		p.grant(ticket.account)
		ticket.granted(ticket.priority)
	}
}

// next returns the request whose turn it is, or nil if none can be granted.
func (p *Pool) next() *Ticket {
	var best *Ticket
	for _, a := range p.waiting {
		first := a.first()
		if (best == nil || first.precedes(best)) && p.admits(a, first.priority) {
			best = first
		}
	}
	return best
}

func (p *Pool) enqueue(ticket *Ticket) {
	a := ticket.account
	if a.first() == nil {
		p.waiting = append(p.waiting, a)
	}
	ticket.place = a.queues[ticket.priority].PushBack(ticket)
}

func (p *Pool) dequeue(ticket *Ticket) {
	a := ticket.account
	a.queues[ticket.priority].Remove(ticket.place)
	ticket.place = nil
	if a.first() == nil {
		index := slices.Index(p.waiting, a)
		p.waiting = slices.Delete(p.waiting, index, index+1)
	}
}

// open returns a tenant's account, which is new if the tenant has no Ticket.
func (p *Pool) open(tenant Tenant) *account {
	if p.accounts[tenant] == nil {
		p.accounts[tenant] = &account{tenant: tenant, own: &usage{}, kind: join(p.kinds, tenant.kind), namespace: join(p.namespaces, tenant.namespace)}
	}
	return p.accounts[tenant]
}

func (p *Pool) closeIfIdle(a *account) {
	if a.own.held > 0 || a.first() != nil {
		return
	}
	delete(p.accounts, a.tenant)
	leave(p.kinds, a.tenant.kind)
	leave(p.namespaces, a.tenant.namespace)
}

func join[K comparable](groups map[K]*usage, key K) *usage {
	if groups[key] == nil {
		groups[key] = &usage{}
	}
	groups[key].tenants++
	return groups[key]
}

func leave[K comparable](groups map[K]*usage, key K) {
	groups[key].tenants--
	if groups[key].tenants == 0 {
		delete(groups, key)
	}
}

func (a *account) usages() [3]*usage { return [3]*usage{a.own, a.kind, a.namespace} }

// first returns the tenant's next request, or nil.
func (a *account) first() *Ticket {
	for priority := range a.queues {
		if front := a.queues[priority].Front(); front != nil {
			return front.Value.(*Ticket)
		}
	}
	return nil
}

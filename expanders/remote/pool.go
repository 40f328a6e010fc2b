package remote

import (
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/segue-project/segue/api/expanderpb"
	"github.com/segue-project/segue/internal/limits"
)

// shared is the process's pool. Its idle time outlasts the controller's longest
// backoff, so that a server is still known to hang when it is tried again.
var shared = &pool{timeout: limits.RenderTime, idle: 2 * time.Minute}

// pool holds the servers that have been called lately. Programs hold none, so
// they need no closing.
type pool struct {
	// timeout is the limit of one call, with its wait for a slot.
	timeout time.Duration
	// idle is how long a server is kept after its last call.
	idle time.Duration

	mu      sync.Mutex
	servers map[targetKey]*server
}

// server is what is known of one target.
type server struct {
	target target
	// gates has one gate for each method: they have different callers, and a server
	// whose evaluations hang may well go on validating.
	gates map[string]*gate

	// users and expiry are guarded by the pool's lock.
	users  int
	expiry *time.Timer

	mu      sync.Mutex
	current *link
}

// link is a reference-counted connection. It is closed when no call uses it and it is not its
// server's current connection.
type link struct {
	*grpc.ClientConn

	holders int
}

func (p *pool) use(target target) *server {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.servers[target.targetKey]
	if s == nil {
		// The upper limits stay below the controller's 16 Composition workers and 32 facade
		// workers.
		s = &server{target: target, gates: map[string]*gate{
			expanderpb.Expander_Validate_FullMethodName: newGate(4, 8, p.timeout),
			expanderpb.Expander_Evaluate_FullMethodName: newGate(8, 24, p.timeout),
		}}
		if p.servers == nil {
			p.servers = map[targetKey]*server{}
		}
		p.servers[target.targetKey] = s
	}
	if s.expiry != nil {
		s.expiry.Stop()
		s.expiry = nil
	}
	s.users++
	return s
}

func (p *pool) release(s *server) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.users--
	if s.users > 0 {
		return
	}
	var expiry *time.Timer
	expiry = time.AfterFunc(p.idle, func() {
		p.mu.Lock()
		expired := s.expiry == expiry
		if expired {
			delete(p.servers, s.target.targetKey)
		}
		p.mu.Unlock()
		if expired && s.current != nil { // nobody else can reach s now
			_ = s.current.Close() // it fails only if closed already
		}
	})
	s.expiry = expiry
}

// connect returns the connection for a call, which must end with disconnect.
func (s *server) connect() (*link, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil {
		conn, err := s.target.dial()
		if err != nil {
			return nil, err
		}
		s.current = &link{ClientConn: conn, holders: 1}
	}
	s.current.holders++
	return s.current, nil
}

// disconnect releases a call's connection. If retire is set, the connection finishes its
// current calls but gets no new ones.
func (s *server) disconnect(l *link, retire bool) {
	s.mu.Lock()
	l.holders--
	if retire && s.current == l {
		s.current = nil
		l.holders--
	}
	unused := l.holders == 0
	s.mu.Unlock()
	if unused {
		// Close runs in the background, because it can block on a peer that has stopped
		// reading.
		go func() { _ = l.Close() }()
	}
}

// Package etcdsnapshot lets tests take and restore snapshots of a sandbox's etcd. Package
// sandbox does the work, and offers it here so that it is no part of its exported API.
package etcdsnapshot

import "context"

// Sandbox is a *sandbox.Sandbox.
type Sandbox interface {
	Kubeconfig() string
}

// Of returns the etcd of a sandbox. Package sandbox sets it.
var Of func(Sandbox) Etcd

// Etcd is the etcd of one sandbox. Its methods must not run beside each other, or beside
// the sandbox's Stop. Each returns when the servers are ready again, on the same ports.
type Etcd interface {
	// Save copies the data into a directory that does not exist yet. Only etcd stops for that.
	Save(ctx context.Context, dir string) error
	// Restore stops the whole control plane, and starts it on the data that Save has put
	// into dir. If bump is positive, the revision is first raised by that much and compacted,
	// as etcdutl's --bump-revision and --mark-compacted do.
	Restore(ctx context.Context, dir string, bump int) error
	// Restart stops the whole control plane, and starts it on the data that it had.
	Restart(ctx context.Context) error
}

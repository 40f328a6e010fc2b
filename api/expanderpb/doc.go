// Package expanderpb holds the gRPC protocol for expanders, generated from
// expander.proto. Its names and field numbers never change: servers written for
// KCC Compositions depend on them.
//
// An expander in Go need not use it: see Serve in the package expanders.
package expanderpb

// The sample expander serves the stage type peers. It renders one ConfigMap with
// the addresses of the members of a clustered service.
//
// To try it, see docs/reference/expanders/grpc.md.
package main

import (
	"context"
	"flag"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/segue-project/segue/expanders"
)

func main() {
	address := flag.String("listen", "127.0.0.1:7443", "the host and port to listen on; in a Pod, use :8443")
	flag.Parse()
	if err := run(*address); err != nil {
		log.Fatal(err)
	}
}

func run(address string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	log.Printf("Listening on %s", listener.Addr())
	return expanders.Serve(ctx, listener, peersExpander{})
}

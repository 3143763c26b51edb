// Command reshapr-stand-in takes the place of reShapr's proxy in tests. It answers on that proxy's
// port with its pod's name and the settings that it was given.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	server := &http.Server{
		Addr:              ":7777",
		ReadHeaderTimeout: time.Minute,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprintln(w, os.Getenv("HOSTNAME"), os.Getenv("RESHAPR_CONTROL_PLANE_URL"), os.Getenv("RESHAPR_TOKEN"))
		}),
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, func() { _ = server.Close() })
	log.Print(server.ListenAndServe())
}

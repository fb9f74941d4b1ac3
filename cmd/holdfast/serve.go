package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/inventory"
	"github.com/holdfast-go/holdfast/inventory/httpapi"
	"github.com/holdfast-go/holdfast/inventory/sqlstore"
	"github.com/holdfast-go/holdfast/lockurl"
)

// serveSession is short, because a writer that dies stalls every product for that long.
const serveSession = 4 * time.Second

type serveFlags struct {
	listen, advertise            string
	locks, store, data, lockName string
	tokenFile, tlsCert, tlsKey   string
	logFormat, logLevel          string
	accessLog                    bool
	drain                        time.Duration
}

func newServeCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve stock and orders over HTTP",
		Long: `Serve stock and orders over HTTP, with a console at / and the API's description at /openapi.json.

With neither --store nor --locks it keeps SQLite and file locks under --data, which several
processes on one machine may share. Without --token-file it listens only on loopback.
Servers on one store choose a writer, and pass their changes on to it over the same port.
Once it is ready it prints its address. HUP reloads the tokens and the certificate. On an interrupt
or TERM it hands over, becomes unready, finishes its requests and exits.`,
		Example: `  holdfast serve
  holdfast serve --listen :8443 --token-file tokens --tls-cert cert.pem --tls-key key.pem \
      --locks zk://zk1,zk2,zk3/shop --store postgres://shop@db/shop`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.serve(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.listen, "listen", "127.0.0.1:8080", "`address` to listen on; port 0 picks a free one")
	flags.StringVar(&f.advertise, "advertise", "", "`host` or host:port by which the other servers reach this one (default: worked out from --listen)")
	flags.StringVar(&f.locks, "locks", "", "lock back end's `URL`: zk://, etcd://, redis://, postgres://, mysql:// or file:// (default: files under --data)")
	flags.StringVar(&f.store, "store", "", "database's `URL`: sqlite://, postgres:// or mysql:// (default: SQLite under --data)")
	flags.StringVar(&f.data, "data", "holdfast-data", "`directory` of the default store and locks")
	flags.StringVar(&f.lockName, "lock-name", inventory.DefaultLockName, "`template` of a product's lock; without {sku}, all share one")
	flags.StringVar(&f.tokenFile, "token-file", "", "`file` with lines of \"reading TOKEN\", \"ordering TOKEN\" or \"admin TOKEN\"")
	flags.StringVar(&f.tlsCert, "tls-cert", "", "PEM `file` with the certificate chain, to serve HTTPS")
	flags.StringVar(&f.tlsKey, "tls-key", "", "PEM `file` with the certificate's key")
	flags.StringVar(&f.logFormat, "log-format", "text", "`format` of the log on standard error: text or json")
	flags.StringVar(&f.logLevel, "log-level", "info", "least `level` to log: debug, info, warn or error")
	flags.BoolVar(&f.accessLog, "access-log", false, "log every request")
	flags.DurationVar(&f.drain, "drain", 5*time.Second, "`time` to go on serving after TERM, unready, if something has been calling /readyz")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}

func (f *serveFlags) serve(cmd *cobra.Command) error {
	options, err := f.apiOptions(cmd.Context(), cmd.ErrOrStderr())
	if err != nil {
		return withExitCode(exitUsage, err)
	}
	if err := inventory.CheckLockName(f.lockName); err != nil {
		return withExitCode(exitUsage, err)
	}
	listener, err := f.bind(options.Tokens != nil)
	if err != nil {
		return err
	}
	defer listener.Close()
	if os.Getenv("GOGC") == "" {
		paceCollector()
	}
	return f.withEngine(cmd.Context(), options, func(engine *inventory.Engine) error {
		scheme := "http"
		if options.TLS != nil {
			scheme = "https"
		}
		fmt.Fprintf(cmd.OutOrStdout(), "listening on %s://%s\n", scheme, listener.Addr())
		options.Logger.Info("serving", "address", listener.Addr().String(), "lock_name", f.lockName, "version", buildVersion())
		defer options.Logger.Info("stopped")
		return httpapi.New(engine, options).Serve(cmd.Context(), listener)
	})
}

func (f *serveFlags) apiOptions(ctx context.Context, logTo io.Writer) (*httpapi.Options, error) {
	options := &httpapi.Options{Metrics: httpapi.NewMetrics(), Advertise: f.advertise, AccessLog: f.accessLog, Drain: f.drain}
	if err := httpapi.CheckAdvertise(f.advertise); err != nil {
		return nil, fmt.Errorf("--advertise: %w", err)
	}
	var level slog.Level
	if err := level.UnmarshalText([]byte(f.logLevel)); err != nil {
		return nil, fmt.Errorf("--log-level %q is not debug, info, warn or error", f.logLevel)
	}
	switch f.logFormat {
	case "text":
		options.Logger = slog.New(slog.NewTextHandler(logTo, &slog.HandlerOptions{Level: level}))
	case "json":
		options.Logger = slog.New(slog.NewJSONHandler(logTo, &slog.HandlerOptions{Level: level}))
	default:
		return nil, fmt.Errorf("--log-format %q is not text or json", f.logFormat)
	}
	if f.drain < 0 {
		return nil, fmt.Errorf("--drain %s is negative", f.drain)
	}
	return options, f.loadCredentials(ctx, options)
}

func (f *serveFlags) bind(hasTokens bool) (net.Listener, error) {
	address, err := net.ResolveTCPAddr("tcp", f.listen)
	if err != nil {
		return nil, usageErrorf("--listen: %w", err)
	}
	if !hasTokens && !address.IP.IsLoopback() {
		return nil, usageErrorf("--listen %s is not a loopback address, so it needs --token-file", f.listen)
	}
	return net.ListenTCP("tcp", address)
}

// withEngine opens the locks, the store and an engine, and closes them after use returns.
func (f *serveFlags) withEngine(ctx context.Context, api *httpapi.Options, use func(*inventory.Engine) error) error {
	locksURL, err := f.orUnderData(f.locks, "file", "locks")
	if err != nil {
		return err
	}
	storeURL, err := f.orUnderData(f.store, "sqlite", "stock.db")
	if err != nil {
		return err
	}
	// A store that was named is opened first, so that a mistake in either URL leaves no default files.
	openStore := sync.OnceValues(func() (*sqlstore.Store, error) {
		return sqlstore.Open(ctx, storeURL, &sqlstore.Options{Logger: api.Logger})
	})
	if f.store != "" {
		if _, err := openStore(); err != nil {
			return err
		}
	}
	locker, err := lockurl.OpenWithSession(ctx, locksURL, serveSession, &holdfast.Options{Logger: api.Logger, OnEvent: api.Metrics.OnLockEvent})
	if err != nil {
		return fmt.Errorf("open the locks: %w", err)
	}
	defer locker.Close()
	store, err := openStore()
	if err != nil {
		return err
	}
	defer store.Close()
	engine, err := inventory.New(locker, store, &inventory.Options{LockName: f.lockName, Logger: api.Logger, OnBatch: api.Metrics.OnBatch})
	if err != nil {
		return err
	}
	defer engine.Close()
	return use(engine)
}

// orUnderData returns given, or if that is empty the URL of a name in the data directory.
func (f *serveFlags) orUnderData(given, scheme, name string) (string, error) {
	if given != "" {
		return given, nil
	}
	path, err := filepath.Abs(filepath.Join(f.data, name))
	path = "/" + strings.TrimPrefix(filepath.ToSlash(path), "/") // a Windows path starts with its drive
	return scheme + "://" + strings.ReplaceAll((&url.URL{Path: path}).EscapedPath(), "@", "%40"), err
}

// paceCollector lets about 32 MiB of garbage gather between collections, and as little as half that when
// thousands of connections need the room. No one GOGC does that: under a usual load, very little is in use.
func paceCollector() {
	const room = 32 << 20
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(samples)
	inUse := 1 + samples[0].Value.Uint64() + samples[1].Value.Uint64()
	garbage := room - min(inUse/3, room/2)
	// The pace may last into a cycle in which the heap has grown, so it has a ceiling.
	debug.SetGCPercent(int(min(max(100*garbage/inUse, 10), 400)))
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{}) // runs after the next collection
}

//go:build unix

package main

import (
	"database/sql"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/holdfast-go/holdfast/internal/servers"
	"github.com/holdfast-go/holdfast/internal/testenv"
)

func TestStockScripts(t *testing.T) {
	t.Parallel()
	path, binary := pathWithHoldfast(t), testenv.Binary(t)
	fixtures, err := filepath.Abs("../../inventory/stockcsv/testdata")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/stock",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", path)
			env.Setenv("FIXTURES", fixtures)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": scriptExits, "post": scriptPost, "sql": scriptSQL, "tls-proxy": scriptTLSProxy,
			// "serve DIR FLAG..." starts a server and sends later commands to it.
			"serve": func(ts *testscript.TestScript, _ bool, args []string) {
				server, err := servers.Start(t.Context(), "server", 1, func(p *servers.Process) (servers.Command, error) {
					return servers.Command{Path: binary, Args: append([]string{"serve", "--listen", p.Addr(), "--data"}, args...), Dir: ts.MkAbs(".")}, nil
				})
				ts.Check(err)
				ts.Defer(server.Close)
				ts.Check(awaitListening(t.Context(), server))
				ts.Setenv("HOLDFAST_SERVER", "http://"+server.Addr())
			},
		},
	})
}

// scriptPost is "post PATH JSON".
func scriptPost(ts *testscript.TestScript, _ bool, args []string) {
	response, err := http.Post(ts.Getenv("HOLDFAST_SERVER")+args[0], "application/json", strings.NewReader(args[1]))
	ts.Check(err)
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode/100 != 2 {
		ts.Fatalf("%s: %s", response.Status, body)
	}
}

// scriptSQL is "sql FILE STATEMENT".
func scriptSQL(ts *testscript.TestScript, _ bool, args []string) {
	db, err := sql.Open("sqlite", fmt.Sprintf("file:%s?_pragma=busy_timeout(%d)", ts.MkAbs(args[0]), patience.Milliseconds()))
	ts.Check(err)
	defer db.Close()
	_, err = db.Exec(args[1])
	ts.Check(err)
}

// scriptTLSProxy is "tls-proxy FILE". It puts the server behind HTTPS, and writes the certificate to FILE.
func scriptTLSProxy(ts *testscript.TestScript, _ bool, args []string) {
	server, err := url.Parse(ts.Getenv("HOLDFAST_SERVER"))
	ts.Check(err)
	proxy := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(server))
	ts.Defer(proxy.Close)
	ts.Setenv("HOLDFAST_SERVER", proxy.URL)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw}), 0o600))
}

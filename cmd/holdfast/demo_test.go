//go:build unix

package main

import (
	"bufio"
	"database/sql"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/holdfast-go/holdfast/internal/testenv"
)

// demoCommand runs the demo in a directory that is also its place for temporary files, and that
// must be empty when the test ends.
func demoCommand(t *testing.T, args ...string) (*workspace, *exec.Cmd) {
	w := newWorkspace(t, "")
	cmd := w.command(testenv.Binary(t), append([]string{"demo"}, args...)...)
	cmd.Env = append(cmd.Env, "TMPDIR="+w.dir, "HOLDFAST_TOKEN_FILE=meant-for-another-server", "HOLDFAST_STORE=sqlite://"+w.dir+"/real.db",
		"ZOOKEEPER_HOME="+os.Getenv("ZOOKEEPER_HOME"), "JAVA_HOME="+os.Getenv("JAVA_HOME"))
	t.Cleanup(func() {
		if left, _ := os.ReadDir(w.dir); len(left) > 0 {
			t.Errorf("the demo left %v", left)
		}
	})
	return w, cmd
}

func runDemo(t *testing.T, args ...string) *running {
	w, cmd := demoCommand(t, args...)
	return w.start(cmd)
}

func TestDemoSellsExactlyTheStock(t *testing.T) {
	t.Parallel()
	runDemo(t, "--stock", "200").wantExit(0, "sold      200\n  refused   400\n  left      0\n")
	runDemo(t, "--stock", "9", "--buyers", "2", "--servers", "1").wantExit(0, "sold      2\n  refused   0\n  left      7\n")
}

func TestDemoOnZooKeeper(t *testing.T) {
	t.Parallel()
	testenv.ZooKeeper(t) // skips the test if none is installed
	runDemo(t, "--zookeeper", "--stock", "200").wantExit(0, "sold      200\n")
}

func TestDemoSaysWhyItCannotStart(t *testing.T) {
	t.Parallel()
	runDemo(t, "--servers", "0").wantExit(exitUsage, "--servers")
	runDemo(t, "--buyers", "0").wantExit(exitUsage, "--buyers")

	wrongURL := runDemo(t, "--store", "oracle://me:secret@127.0.0.1")
	wrongURL.wantExit(1, "sqlite://")
	if strings.Contains(wrongURL.output.String(), "secret") {
		t.Errorf("the password is shown: %s", &wrongURL.output)
	}

	w, cmd := demoCommand(t, "--zookeeper")
	cmd.Env = append(cmd.Env, "ZOOKEEPER_HOME="+t.TempDir())
	w.start(cmd).wantExit(1, "install")
}

func TestDemoOnTheUsersStore(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "shop.db")
	args := []string{"--store", "sqlite://" + path, "--stock", "50", "--servers", "2"}
	runDemo(t, args...).wantExit(0, "stay in your store")
	db, err := sql.Open("sqlite", path)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()

	runDemo(t, args...).wantExit(0, "sold      50\n")
	var products, lastVersion int
	if err := db.QueryRow(`SELECT count(*), max(version) FROM holdfast_stock`).Scan(&products, &lastVersion); err != nil || products != 2 || lastVersion != 51 {
		t.Fatalf("%d products up to version %d, %v; want each run to keep to its own", products, lastVersion, err)
	}

	// The check can fail: this store gives one unit back, behind the servers' backs.
	_, err = db.Exec(`CREATE TRIGGER leak AFTER UPDATE ON holdfast_stock WHEN OLD.version = 1
		BEGIN UPDATE holdfast_stock SET on_hand = on_hand + 1 WHERE sku = NEW.sku; END`)
	if err != nil {
		t.Fatal(err)
	}
	runDemo(t, args...).wantExit(1, "51 buyers were accepted, where exactly 50 should be")
}

// interruptAt starts the demo, calls meanwhile with the first line that contains text, and signals.
func interruptAt(t *testing.T, text string, signal syscall.Signal, meanwhile func(line string), args ...string) *running {
	w, cmd := demoCommand(t, args...)
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	cmd.Stdout = writer
	demo := w.start(cmd)
	writer.Close()
	for lines := bufio.NewScanner(reader); lines.Scan(); {
		if strings.Contains(lines.Text(), text) {
			meanwhile(lines.Text())
			break
		}
	}
	demo.signal(signal)
	return demo
}

func TestDemoCleansUpWhenInterrupted(t *testing.T) {
	t.Parallel()
	interruptAt(t, "Starting", syscall.SIGHUP, func(string) {}, "--stock", "1000000").wantExit(exitInterrupted, "")
	interruptAt(t, "Selling", syscall.SIGINT, func(string) {}, "--stock", "1000000").wantExit(exitInterrupted, "")
}

func TestDemoKeepsTheConsoleUp(t *testing.T) {
	t.Parallel()
	var console *url.URL
	interruptAt(t, "console is at", syscall.SIGINT, func(line string) {
		console, _ = url.Parse(strings.Fields(line[strings.Index(line, "http"):])[0])
		response, err := http.Get(console.String())
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if page, _ := io.ReadAll(response.Body); !strings.Contains(string(page), "Orders a second") {
			t.Errorf("no console: %s %s", response.Status, page)
		}
	}, "--keep", "--stock", "10", "--servers", "1").wantExit(0, "")

	if conn, err := net.Dial("tcp", console.Host); err == nil {
		conn.Close()
		t.Error("the server outlived the demo")
	}
}

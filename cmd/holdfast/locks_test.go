//go:build unix

package main

import (
	"fmt"
	"io"
	"log"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/holdfast-go/holdfast/internal/testenv"
)

func TestAnotherProgramsLock(t *testing.T) {
	t.Parallel()
	server := testenv.ZooKeeper(t)
	conn, _, err := zk.Connect([]string{server.Addr()}, 30*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	chroot := fmt.Sprintf("/foreign%d", chroots.Add(1))
	if err := zk.NewLock(conn, chroot+"/job", zk.WorldACL(zk.PermAll)).Lock(); err != nil {
		t.Fatal(err)
	}
	session := fmt.Sprintf("0x%x", conn.SessionID())

	w := newWorkspace(t, server.URL()+chroot)
	w.holdfast("locks", "list").wantExit(0, "session:"+session)
	w.holdfast("locks", "list", "--json").wantExit(0, `"foreign": true`)
	w.holdfast("run", "-n", "job", "true").wantExit(1, "another program, in session "+session)
	w.holdfast("locks", "revoke", "job").wantExit(0, "only if it listens")
	w.holdfast("locks", "break", "job").wantExit(0, "will not notice")
	w.holdfast("run", "-n", "job", "true").wantExit(0, "")
}

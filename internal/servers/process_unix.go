//go:build unix

package servers

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"syscall"
)

type account = syscall.Credential

// childAttributes gives the child a process group, so that Ctrl-C leaves its ending to us.
func childAttributes(user *account) *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Setpgid: true, Credential: user}
	dieWithParent(attributes)
	return attributes
}

// dropRoot hands the directory to an unprivileged user, for servers that refuse to run as root.
func (p *Process) dropRoot() error {
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return err
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return err
	}
	p.user = &account{Uid: uint32(uid), Gid: uint32(gid)}
	return os.Chown(p.Dir, uid, gid)
}

func (r *run) freeze(childrenToo bool) error {
	if err := r.process.Signal(syscall.SIGSTOP); err != nil || !childrenToo {
		return err
	}
	// PostgreSQL's children each have a process group of their own.
	children, err := exec.CommandContext(context.Background(), "pgrep", "-P", strconv.Itoa(r.process.Pid)).Output()
	for child := range strings.FieldsSeq(string(children)) {
		if pid, err := strconv.Atoi(child); err == nil && syscall.Kill(pid, syscall.SIGSTOP) == nil {
			r.frozen = append(r.frozen, pid)
		}
	}
	return err
}

func (r *run) thaw() {
	for _, pid := range r.frozen {
		_ = syscall.Kill(pid, syscall.SIGCONT)
	}
	r.frozen = nil
	_ = r.process.Signal(syscall.SIGCONT)
}

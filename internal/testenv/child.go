package testenv

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/holdfast-go/holdfast/internal/servers"
)

const roleVariable = "HOLDFAST_TEST_ROLE"

// Role is a program that the test binary can be, in a child process. Pass it to [Main].
type Role struct {
	Name string
	Run  func(args []string) error
}

// Command is how to run the role, for [servers.Start].
func (r Role) Command(args ...string) (servers.Command, error) {
	self, err := os.Executable()
	return servers.Command{Path: self, Args: args, Env: []string{roleVariable + "=" + r.Name}}, err
}

// Child returns an unstarted command that runs the role, and is killed when the test ends.
func Child(tb testing.TB, role Role, args ...string) *exec.Cmd {
	tb.Helper()
	command, err := role.Command(args...)
	Check(tb, err)
	cmd := exec.CommandContext(tb.Context(), command.Path, command.Args...)
	cmd.Env = append(os.Environ(), command.Env...)
	cmd.Stderr = os.Stderr
	return cmd
}

// playRole does not return in a child process.
func playRole(roles []Role) {
	name := os.Getenv(roleVariable)
	if name == "" {
		return
	}
	err := fmt.Errorf("TestMain does not know the role %q", name)
	for _, role := range roles {
		if role.Name == name {
			err = role.Run(os.Args[1:])
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Binary builds the holdfast command, once, and returns its path.
func Binary(tb testing.TB) string {
	tb.Helper()
	return string(binary(tb))
}

type builtFile string

func (f builtFile) Close() { _ = os.RemoveAll(filepath.Dir(string(f))) }

var binary = Shared(func(ctx context.Context) (builtFile, error) {
	dir, err := os.MkdirTemp("", "holdfast-binary-")
	if err != nil {
		return "", err
	}
	file := builtFile(filepath.Join(dir, "holdfast"))
	if runtime.GOOS == "windows" {
		file += ".exe"
	}
	build := exec.CommandContext(ctx, "go", "build", "-o", string(file), "github.com/holdfast-go/holdfast/cmd/holdfast")
	if output, err := build.CombinedOutput(); err != nil {
		file.Close()
		return "", fmt.Errorf("build holdfast: %w\n%s", err, output)
	}
	return file, nil
})

//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"github.com/holdfast-go/holdfast/internal/testenv"
)

const (
	ctrlC = "\x03"
	ctrlZ = "\x1a"
	// shellPrompt ends each command. It shows the exit status, as in "<0>".
	shellPrompt = "<$?>"
)

// screen is a pseudo-terminal with a program on it.
type screen struct {
	*running
	keyboard *os.File

	mu     sync.Mutex
	text   string
	cursor int // how much of text has been expected
}

func (w *workspace) onTerminal(cmd *exec.Cmd) *screen {
	keyboard, tty, err := pty.Open()
	if err != nil {
		w.t.Fatal(err)
	}
	defer tty.Close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	cmd.SysProcAttr.Setctty = true
	s := &screen{running: w.start(cmd), keyboard: keyboard}
	go func() {
		for buffer := make([]byte, 4096); ; {
			n, err := keyboard.Read(buffer)
			if err != nil {
				return
			}
			s.mu.Lock()
			s.text += string(buffer[:n])
			s.mu.Unlock()
		}
	}()
	w.t.Cleanup(func() {
		keyboard.Close()
		if w.t.Failed() {
			s.mu.Lock()
			defer s.mu.Unlock()
			w.t.Logf("the screen:\n%s", s.text)
		}
	})
	return s
}

// shell starts an interactive shell, with some scripts at hand.
func (w *workspace) shell() *screen {
	for name, script := range map[string]string{
		"ask":   `printf 'name? '; read name </dev/tty; echo "hello $name"`,
		"pager": `read line; read key </dev/tty; echo "$line, $key"; echo > paged`,
		"sleep": `echo asleep; exec sleep 600`,
	} {
		if err := os.WriteFile(filepath.Join(w.dir, name), []byte(script), 0o600); err != nil {
			w.t.Fatal(err)
		}
	}
	cmd := w.command("bash", "--norc", "--noediting", "+o", "history", "-i")
	cmd.Env = append(cmd.Env, "PS1="+shellPrompt)
	return w.onTerminal(cmd).expect("<0>")
}

func (s *screen) send(keys string) *screen {
	s.t.Helper()
	if _, err := s.keyboard.WriteString(keys); err != nil {
		s.t.Fatal(err)
	}
	return s
}

// expect waits for each text to appear, in order.
func (s *screen) expect(texts ...string) *screen {
	s.t.Helper()
	for _, text := range texts {
		awaitTrue(s.t, "the screen to show "+text, func() bool {
			s.mu.Lock()
			defer s.mu.Unlock()
			_, after, found := strings.Cut(s.text[s.cursor:], text)
			if found {
				s.cursor = len(s.text) - len(after)
			}
			return found
		})
	}
	return s
}

func TestJobUsesTheTerminal(t *testing.T) {
	t.Parallel()
	for name, session := range map[string]func(*screen){
		"prompt": func(s *screen) {
			s.send("holdfast run job sh ask\n").expect("name? ").send("Ada\n").expect("hello Ada", "<0>")
		},
		"prompt in a pipeline": func(s *screen) {
			s.send("true | holdfast run job sh ask | cat\n").expect("name? ").send("Ada\n").expect("hello Ada", "<0>")
		},
		"prompt and then a pager": func(s *screen) {
			s.send("holdfast run job -c 'sh ask; until [ -e paged ]; do sleep 0.05; done' | sh pager\n")
			s.send("Ada\nq\n").expect("hello Ada, q", "<0>")
		},
		"prompt from the background": func(s *screen) {
			s.send("holdfast run job sh ask & until jobs | grep -q Stop; do sleep 0.05; done; fg\n")
			s.expect("name? ").send("Ada\n").expect("hello Ada", "<0>")
		},
		"a script gets the terminal back": func(s *screen) {
			s.send("sh -c 'holdfast run job sh ask; sh ask'\n").expect("name? ").send("Ada\n")
			s.expect("hello Ada", "name? ").send("Bo\n").expect("hello Bo", "<0>")
		},
		"Ctrl-C": func(s *screen) {
			s.send("holdfast run --hold-at-least 1h job sh sleep\n").expect("asleep").send(ctrlC).expect("<130>")
		},
		"Ctrl-C in a pipeline": func(s *screen) {
			s.send("true | holdfast run job sh sleep\n").expect("asleep").send(ctrlC).expect("<130>")
		},
		"Ctrl-C stops a script": func(s *screen) {
			s.send("bash -c 'holdfast run job sh sleep; exit 0'\n").expect("asleep").send(ctrlC).expect("<130>")
			s.send("bash -c 'holdfast run job sh sleep </dev/null; exit 0'\n").expect("asleep").send(ctrlC).expect("<130>")
		},
		"Ctrl-Z": func(s *screen) {
			s.send("holdfast run job sh ask\n").expect("name? ").send(ctrlZ).expect("Stopped")
			s.send("holdfast run -n job true\n").expect("is held by", "<1>")
			s.send("fg\nAda\n").expect("hello Ada", "<0>")
		},
		"Ctrl-Z in a pipeline": func(s *screen) {
			s.send("holdfast run job sh sleep | cat\n").expect("asleep").send(ctrlZ).expect("Stopped")
			s.send("kill %1; holdfast run job sh ask\n").expect("name? ").send("Ada\n").expect("hello Ada", "<0>")
		},
		"Ctrl-Z under two locks": func(s *screen) {
			s.send("holdfast run job holdfast run inner sh ask\n").expect("name? ").send(ctrlZ).expect("Stopped")
			s.send("fg\nAda\n").expect("hello Ada", "<0>")
		},
		"Ctrl-Z in a script": func(s *screen) {
			s.send("sh -c 'holdfast run job sh ask; exit 3'\n").expect("name? ").send(ctrlZ).expect("Stopped")
			s.send("fg\nAda\n").expect("hello Ada", "<3>")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newWorkspace(t, fileLocksURL(t)()).shell()
			session(s)
			s.send("holdfast run -n job -c 'exit 9'\n").expect("<9>") // the shell and the lock are both free
		})
	}
}

func TestCtrlZIsIgnoredWithNoShellToResume(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, fileLocksURL(t)())
	s := w.onTerminal(w.command(testenv.Binary(t), "run", "job", "-c", `echo ready; read name; echo "hello $name"; read name`))
	s.expect("ready").send(ctrlZ).expect("^Z").send("Ada\n").expect("hello Ada").send(ctrlC).wantExit(130, "")
}

func TestSuspendedJobIsKilledBeforeTheLockPasses(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, privateZooKeeperURL(t)()+shortSession)
	s := w.shell().send("holdfast run job -c 'echo $$ > job; sh ask'\n").expect("name? ")
	s.send(ctrlZ).expect("unless it is resumed", "Stopped")
	w.holdfast("run", "job", "-c", "! kill -0 $(cat job)").wantExit(0, "")
	s.send("fg\n").expect("lost the lock", "<79>")
}

func TestWaitAtATerminalSaysWhoHolds(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, fileLocksURL(t)())
	w.holdfast("run", "--label", "backup", "job", "-c", "echo > job; exec sleep 600")
	w.read("job")
	w.shell().send("holdfast run job true\n").expect("waiting: ", "backup").send(ctrlC).expect("<130>")
}

func TestBreakAsksFirst(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, privateZooKeeperURL(t)())
	first := w.holdfast("run", "job", "-c", "echo > first; exec sleep 600")
	w.read("first")
	second := w.holdfast("run", "job", "-c", "echo > second; exec sleep 600")
	s := w.shell()
	ask := func() *screen { return s.send("holdfast locks break job\n").expect("is held by", "[y/N]") }
	ask().send("\n").expect("nothing was done", "<1>")
	ask().send(ctrlC).expect("nothing was done", "<1>")

	// The answer is about the holder that was shown, and spares the next.
	ask()
	w.holdfast("locks", "revoke", "job").wantExit(0, "")
	first.wantExit(143, "revoked")
	w.read("second")
	s.send("y\n").expect("let go meanwhile", "<1>")

	ask().send("y\n").expect("took", "<0>")
	second.wantExit(exitLost, "lost the lock")
}

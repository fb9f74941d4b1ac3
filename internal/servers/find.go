package servers

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
)

// MissingError means that a program is not installed.
type MissingError struct {
	Program string
	// Debian and Homebrew name the packages that have it.
	Debian, Homebrew string
	// Otherwise is another way to provide it, if there is one.
	Otherwise string
}

func (e *MissingError) Error() string {
	text := fmt.Sprintf("%s is not installed: run `apt-get install %s` or `brew install %s`", e.Program, e.Debian, e.Homebrew)
	if e.Otherwise != "" {
		text += ", or " + e.Otherwise
	}
	return text
}

// find looks for a program in the directories that match the patterns, last match first, then on PATH.
func find(missing MissingError, patterns ...string) (string, error) {
	var candidates []string
	for _, pattern := range patterns {
		dirs, _ := filepath.Glob(pattern)
		for _, dir := range slices.Backward(dirs) {
			candidates = append(candidates, filepath.Join(dir, missing.Program))
		}
	}
	for _, candidate := range append(candidates, missing.Program, "/usr/sbin/"+missing.Program) {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", &missing
}

package interop

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	mcc, mnc = "208", "93"
	network  = "5G:mnc093.mcc208.3gppnetwork.org"
	patience = 60 * time.Second
)

// must is for steps that fail only if the test itself is broken.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

// A deployment is a temporary directory, driven through the command line.
type deployment struct {
	t       *testing.T
	program string
	dir     string
	cards   int
}

func newDeployment(t *testing.T, initFlags ...string) *deployment {
	t.Helper()
	program := os.Getenv("COREKEEP_BIN")
	if program == "" {
		t.Skip("set COREKEEP_BIN to the absolute path of the corekeep program")
	}
	d := &deployment{t: t, program: program, dir: filepath.Join(t.TempDir(), "deployment")}
	d.run("", append([]string{"init", "--plmn", mcc + "-" + mnc}, initFlags...)...)
	return d
}

func (d *deployment) command(args ...string) *exec.Cmd {
	return exec.Command(d.program, append([]string{"--dir", d.dir}, args...)...)
}

func (d *deployment) run(input string, args ...string) []byte {
	d.t.Helper()
	var complaints strings.Builder
	command := d.command(args...)
	command.Stdin, command.Stderr = strings.NewReader(input), &complaints
	output, err := command.Output()
	if err != nil {
		d.t.Fatalf("corekeep %v: %v\n%s", args, err, &complaints)
	}
	return output
}

// configure appends to corekeep.toml, whose last table is [policy].
func (d *deployment) configure(text string) {
	path := filepath.Join(d.dir, "corekeep.toml")
	check(d.t, os.WriteFile(path, fmt.Appendln(must(os.ReadFile(path)), text), 0o600))
}

func (d *deployment) homeKey(id int, profile string) homeKey {
	var key homeKey
	output := d.run("", "hnkey", "generate", "--id", fmt.Sprint(id), "--profile", profile, "--json")
	check(d.t, json.Unmarshal(output, &key))
	return key
}

// provision imports a card with random keys, and gives the phone that holds it.
func (d *deployment) provision(method string) *phone {
	d.cards++
	p := &phone{msin: fmt.Sprintf("%010d", d.cards), k: random(16), opc: random(16)}
	d.run(fmt.Sprintf("imsi,k,opc,method\n%s,%x,%x,%s\n", p.imsi(), p.k, p.opc, method),
		"subscriber", "import", "-")
	return p
}

// serve starts a server that lasts as long as the test, and gives its API root.
func (d *deployment) serve(flags ...string) string {
	d.t.Helper()
	const anyPort = "127.0.0.1:0"
	log := must(os.CreateTemp(d.t.TempDir(), "log"))
	server := d.command(append([]string{"serve", "--listen", anyPort, "--admin", anyPort}, flags...)...)
	server.Stderr = log
	check(d.t, server.Start())
	d.t.Cleanup(func() {
		if err := server.Process.Signal(syscall.SIGTERM); err != nil {
			d.t.Error(err)
		}
		if err := server.Wait(); err != nil {
			d.t.Errorf("the server ended with %v", err)
		}
		if d.t.Failed() {
			d.t.Logf("the server's log:\n%s", must(os.ReadFile(log.Name())))
		}
		check(d.t, log.Close())
	})
	entry := filepath.Join(d.dir, "run", fmt.Sprintf("%d.json", server.Process.Pid))
	for start := time.Now(); time.Since(start) < patience; time.Sleep(10 * time.Millisecond) {
		var running struct{ Addresses *struct{ Listen string } }
		text, err := os.ReadFile(entry)
		if err == nil && json.Unmarshal(text, &running) == nil && running.Addresses != nil {
			return "http://" + running.Addresses.Listen
		}
	}
	d.t.Fatal("the server did not start")
	return ""
}

package cclient

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/dsssched/dsssched/clients/c/testdata/scripted"
	"github.com/dsssched/dsssched/testdata/testenv"
)

var (
	driverPath    = testenv.Path("build", "test", "c-client-driver")
	compileDriver sync.Once
)

// driver is a running testdata/driver.c. A sanitizer's finding, a leak included,
// fails the test.
type driver struct {
	t      *testing.T
	folder string
	in     io.WriteCloser
	out    *bufio.Reader
	stop   func()
	polls  uint64
}

func startDriver(t *testing.T, environ ...string) *driver {
	t.Helper()
	testenv.Need(t, "cc")
	compileDriver.Do(func() {
		testenv.Must(t, os.MkdirAll(filepath.Dir(driverPath), 0o755))
		scripted.Compile(t, "clients/c/testdata/driver.c", driverPath, scripted.Sanitizers...)
	})
	d := &driver{t: t, folder: t.TempDir()}
	log, err := os.Create(filepath.Join(d.folder, "stderr"))
	testenv.Must(t, err)
	defer log.Close()

	cmd := exec.Command(driverPath)
	cmd.Dir, cmd.Env, cmd.Stderr = d.folder, append([]string{"LC_ALL=C"}, environ...), log
	d.in, err = cmd.StdinPipe()
	testenv.Must(t, err)
	out, err := cmd.StdoutPipe()
	testenv.Must(t, err)
	d.out = bufio.NewReader(out)
	testenv.Must(t, cmd.Start())
	d.stop = sync.OnceFunc(func() {
		d.in.Close()
		if err := cmd.Wait(); err != nil {
			t.Errorf("the driver: %v\n%s", err, d.warnings())
		}
	})
	t.Cleanup(d.stop)
	return d
}

// openClient starts a client, whether or not a daemon listens at socket.
func openClient(t *testing.T, socket string, environ ...string) *driver {
	t.Helper()
	d := startDriver(t, append(environ, "DSSSCHED_SOCKET="+socket)...)
	d.want("1", "open %s", d.write("target", []byte("the target")))
	return d
}

func attach(t *testing.T, script scripted.Script) (*driver, *scripted.Daemon) {
	t.Helper()
	daemon := scripted.Start(t, testenv.Socket(t), script)
	d := openClient(t, daemon.Socket)
	d.pollUntil("it is attached", func() bool { return d.do("attached") == "1" })
	return d, daemon
}

func (d *driver) do(format string, args ...any) string {
	d.t.Helper()
	fmt.Fprintf(d.in, format+"\n", args...)
	answer, err := d.out.ReadString('\n')
	testenv.Must(d.t, err)
	return strings.TrimSuffix(answer, "\n")
}

func (d *driver) want(want, format string, args ...any) {
	d.t.Helper()
	if got := d.do(format, args...); got != want {
		d.t.Fatalf("%s:\n got %q\nwant %q", fmt.Sprintf(format, args...), got, want)
	}
}

func (d *driver) pollUntil(what string, done func() bool) {
	d.t.Helper()
	testenv.Eventually(d.t, what, func() bool {
		d.do("poll")
		d.polls++
		return done()
	})
}

func (d *driver) write(name string, data []byte) string {
	d.t.Helper()
	testenv.Must(d.t, os.WriteFile(filepath.Join(d.folder, name), data, 0o600))
	return name
}

// publish reports whether the client took the entry.
func (d *driver) publish(number uint32, input, classified []byte) bool {
	d.t.Helper()
	name := d.write(fmt.Sprint("entry", number), input)
	return d.do("publish %d ./%s 0 0 %s", number, name, d.write("map", classified)) == "1"
}

func (d *driver) warnings() string {
	text, _ := os.ReadFile(filepath.Join(d.folder, "stderr"))
	return string(text)
}

package launch

import (
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/cpus"
)

// A machine is what the kernel says about the CPUs, and the settings that afl-fuzz minds.
type machine struct {
	root    fs.FS // holds proc and sys
	allowed []int // the CPUs that this process may run on
}

func thisMachine() machine { return machine{os.DirFS("/"), cpus.Allowed()} }

// read returns a file of /proc or /sys, or "" if this kernel has none.
func (m machine) read(name string) string {
	text, _ := fs.ReadFile(m.root, name)
	return strings.TrimSpace(string(text))
}

// usableCores is the number of allowed CPUs, or as many as this process's control groups, and
// all above them, may keep busy. GOMAXPROCS would not do: it rounds up, and is never under 2.
func (m machine) usableCores() int {
	cores := len(m.allowed)
	for line := range strings.Lines(m.read("proc/self/cgroup")) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 {
			continue
		}
		// Within a container the group's own folder may be mounted as the top, so a
		// missing folder does not end the walk.
		for group := path.Join("/", fields[2]); ; group = path.Dir(group) {
			if quota, period := m.quota(path.Join("sys/fs/cgroup", fields[1], group)); quota > 0 && period > 0 {
				cores = min(cores, quota/period)
			}
			if group == "/" {
				break
			}
		}
	}
	return max(cores, 1)
}

// quota reads the CPU limit of a control group of either version. Without one it is not positive.
func (m machine) quota(group string) (quota, period int) {
	quotaText, periodText, isVersion2 := strings.Cut(m.read(group+"/cpu.max"), " ")
	if !isVersion2 {
		quotaText, periodText = m.read(group+"/cpu.cfs_quota_us"), m.read(group+"/cpu.cfs_period_us")
	}
	quota, _ = strconv.Atoi(quotaText)
	period, _ = strconv.Atoi(periodText)
	return quota, period
}

// A seat is where a fuzzer runs: on a CPU, or else where a variable tells it to.
type seat struct {
	cpu      int
	variable string
}

func (s seat) isBound() bool { return s.variable == "" }

var (
	// anyFreeCore has a fuzzer look for one that no other campaign has taken.
	anyFreeCore = seat{variable: "AFL_TRY_AFFINITY=1"}
	unbound     = seat{variable: "AFL_NO_AFFINITY=1"}
)

// seats returns one for each job.
func (m machine) seats(jobs int, environ afl.Environment) []seat {
	present, _ := fs.Glob(m.root, "sys/devices/system/cpu/cpu[0-9]*")
	seats, usable := make([]seat, jobs), m.usableCores()
	for i := range seats {
		switch {
		case environ.IsOn("AFL_NO_AFFINITY"):
			seats[i] = unbound
		case jobs == len(m.allowed) && jobs == usable:
			seats[i] = seat{cpu: m.allowed[i]}
		case jobs < usable && usable == len(present):
			seats[i] = anyFreeCore
		default:
			// afl-fuzz's own search would leave the allowed CPUs, and cannot see into other containers.
			seats[i] = unbound
		}
	}
	return seats
}

// kernelChecks are the settings under which afl-fuzz refuses to start. Changing one takes root
// and affects the whole machine, so we explain it, and have afl-fuzz go on.
var kernelChecks = []struct {
	fails       func(machine) bool
	waiver      string // the variable that turns afl-fuzz's check off
	explanation string
}{
	{
		fails:  machine.pipesCoreDumps,
		waiver: "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES",
		explanation: "the kernel hands each crash to another program (core_pattern begins with |), " +
			"which slows the fuzzers down. To stop it, on the host:\n" +
			"    sudo sysctl kernel.core_pattern=core",
	},
	{
		fails:  machine.scalesFrequency,
		waiver: "AFL_SKIP_CPUFREQ",
		explanation: "the CPUs change their speed on demand, and may stay slow under a fuzzer's short processes. " +
			"For full speed:\n" +
			"    echo performance | sudo tee /sys/devices/system/cpu/cpu*/cpufreq/scaling_governor",
	},
}

// pipesCoreDumps reports whether a crash can take so long that a fuzzer files it as a hang.
func (m machine) pipesCoreDumps() bool {
	return strings.HasPrefix(m.read("proc/sys/kernel/core_pattern"), "|")
}

func (m machine) scalesFrequency() bool {
	const file = "/scaling_governor"
	ofCPUs, _ := fs.Glob(m.root, "sys/devices/system/cpu/cpu[0-9]*/cpufreq"+file)
	ofPolicies, _ := fs.Glob(m.root, "sys/devices/system/cpu/cpufreq/policy*"+file)
	for _, governor := range append(ofCPUs, ofPolicies...) {
		folder := path.Dir(governor)
		isFixed := m.read(folder+"/scaling_min_freq") == m.read(folder+"/scaling_max_freq")
		if m.read(governor) != "performance" && !isFixed {
			return true
		}
	}
	return false
}

// emptyCoreDumps leaves all memory out of the core dumps of this process's descendants. A pipe
// ignores the size limit that afl-fuzz sets, and would be sent gigabytes for a sanitizer's crash.
func emptyCoreDumps() error { return os.WriteFile("/proc/self/coredump_filter", []byte("0"), 0) }

package launch

import (
	"io/fs"
	"path"
	"strings"
)

// A kernelDemand is a setting without which afl-fuzz refuses to start. Changing one takes root
// and affects the whole machine, so we explain it, and have afl-fuzz go on without it.
type kernelDemand struct {
	unmet       func(root fs.FS) bool
	waiver      string // the variable that turns afl-fuzz's check off
	explanation string
}

var kernelDemands = []kernelDemand{
	{
		unmet:  pipesCoreDumps,
		waiver: "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES",
		explanation: "the kernel hands each crash to another program (core_pattern begins with |). " +
			"That is slow, and a fuzzer may take the crash for a hang, or drop it. To stop it, on the host:\n" +
			"    sudo sysctl kernel.core_pattern=core",
	},
	{
		unmet:  scalesFrequency,
		waiver: "AFL_SKIP_CPUFREQ",
		explanation: "the CPUs change their speed on demand, and may stay slow under a fuzzer's short processes. " +
			"For full speed:\n" +
			"    echo performance | sudo tee /sys/devices/system/cpu/cpu*/cpufreq/scaling_governor",
	},
}

// waiveKernelChecks says nothing of a setting that the user has waived already.
func (p *plan) waiveKernelChecks(root fs.FS, say func(string)) {
	for _, demand := range kernelDemands {
		if p.isSet(demand.waiver) || !demand.unmet(root) {
			continue
		}
		say("warning: " + demand.explanation + "\nFuzzing goes on as it is; " + demand.waiver + "=1 hides this warning.")
		if p.engine.isAFL() {
			p.settings = append(p.settings, demand.waiver+"=1")
		}
	}
}

func pipesCoreDumps(root fs.FS) bool {
	return strings.HasPrefix(readSetting(root, "proc/sys/kernel/core_pattern"), "|")
}

func scalesFrequency(root fs.FS) bool {
	const file = "/scaling_governor"
	ofCPUs, _ := fs.Glob(root, "sys/devices/system/cpu/cpu[0-9]*/cpufreq"+file)
	ofPolicies, _ := fs.Glob(root, "sys/devices/system/cpu/cpufreq/policy*"+file)
	for _, governor := range append(ofCPUs, ofPolicies...) {
		folder := path.Dir(governor)
		fixed := readSetting(root, folder+"/scaling_min_freq") == readSetting(root, folder+"/scaling_max_freq")
		if readSetting(root, governor) != "performance" && !fixed {
			return true
		}
	}
	return false
}

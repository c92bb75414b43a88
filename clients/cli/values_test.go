package cli

import "testing"

func TestJobs(t *testing.T) {
	var jobs Jobs
	for text, want := range map[string]Jobs{"3": 3, "all": 0} {
		if err := jobs.Set(text); err != nil || jobs != want {
			t.Errorf("%s is read as %d: %v", text, jobs, err)
		}
	}
	for _, text := range []string{"-1", "1025", "many", ""} {
		if jobs.Set(text) == nil {
			t.Errorf("%q is taken", text)
		}
	}
}

// The first letter of the input chooses something that makes a process hard to follow.
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static int *volatile nowhere;
static volatile int sum;

static void *work(void *argument) {
	for (int i = 0; i < 100; i++)
		sum += i; // thread
	return argument;
}

static void trapped(int number) {
	sum = number; // handler
}

int main(int argc, char **argv) {
	pthread_t threads[4];
	switch (fgetc(fopen(argv[1], "r"))) {
	case 'c':
		sum = *nowhere; // faults
		sum = 2;        // after the fault
		break;
	case 'x':
		if (argc)
			exit(3); // exits
		sum = 3;     // after the exit
		break;
	case 'h':
		for (;;)
			pause(); // hangs
	case 't':
		for (int i = 0; i < 4; i++)
			pthread_create(&threads[i], NULL, work, NULL);
		for (int i = 0; i < 4; i++)
			pthread_join(threads[i], NULL);
		break;
	case 'f':
		if (fork() == 0)
			_exit(0); // child
		wait(NULL);
		break;
	case 'o':
		if (fork() == 0 && setsid())
			pause(); // this one stays behind
		break;
	case 's':
		signal(SIGTRAP, trapped);
		__asm__ volatile("int3");
		break;
	case 'k':
		kill(0, SIGKILL); // kills its group
		break;
	case 'r':
		remove(argv[1]); // removes its input
		break;
	case 'l':
		((void (*)(const char *))dlsym(dlopen(argv[2], RTLD_NOW), "parse"))("b");
		break;
	case 'z':
		sum = 9; // last
	}
}

#include <iostream>
#include <stdexcept>
#include <string>

template <typename T> __attribute__((noinline)) T checked(T letter) {
	if (letter == 't')
		throw std::runtime_error("t"); // throws
	std::cout.flush();
	if (letter == 'n')                 // condition
		std::cout << "never" << letter; // never
	return letter;
}

int main() {
	std::string word;
	std::cin >> word;
	try {
		checked(word[0]);
		std::cout << "passed" << word; // returned
	} catch (const std::exception &error) {
		std::cerr << error.what(); // caught
	}
}

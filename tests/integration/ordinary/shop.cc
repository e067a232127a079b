// A service whose handlers spend their time in the distribution's libraries. It prints the CPU
// seconds of each. Built with -DSELF_PROFILE, it saves its own profile in the file that it is
// given.
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <map>
#include <string>
#include <vector>

#include <sqlite3.h>
#include <zlib.h>
#ifdef SELF_PROFILE
#include <hwpmu/hwpmu.h>
#endif

static volatile size_t served;

static double cpu_seconds()
{
	timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

extern "C" {

[[gnu::noinline]] void serve_query()
{
	sqlite3 *database;

	sqlite3_open(":memory:", &database);
	sqlite3_exec(database,
		     "with recursive n(i) as (values(1) union all select i + 1 from n limit 9000) "
		     "select count(distinct printf('%x', i * i % 97)) from n",
		     nullptr, nullptr, nullptr);
	served = sqlite3_close(database);
}

[[gnu::noinline]] void serve_archive()
{
	static std::vector<Bytef> plain(100000), packed(200000);
	uLongf size = packed.size();

	for (Bytef &byte : plain)
		byte = rand() % 9;
	served = compress(packed.data(), &size, plain.data(), plain.size());
}

[[gnu::noinline]] void serve_ranking()
{
	static std::vector<int> scores(30000);

	for (int &score : scores)
		score = rand();
	qsort(scores.data(), scores.size(), sizeof(int),
	      [](const void *a, const void *b) { return *(const int *)a - *(const int *)b; });
	served = scores[0];
}

[[gnu::noinline]] void serve_index()
{
	std::map<std::string, int> index;

	for (int i = 0; i < 30000; i++)
		index["an article with the number " + std::to_string(rand() % 500)]++;
	served = index.size();
}
}

int main([[maybe_unused]] int argc, [[maybe_unused]] char **argv)
{
	struct {
		const char *name;
		void (*serve)();
		double seconds;
	} handlers[] = { { "serve_query", serve_query, 0 },
			 { "serve_archive", serve_archive, 0 },
			 { "serve_ranking", serve_ranking, 0 },
			 { "serve_index", serve_index, 0 } };
#ifdef SELF_PROFILE
	hwpmu_profile *profile;

	if (hwpmu_profile_open(nullptr, nullptr, &profile, nullptr) < 0)
		return EXIT_FAILURE;
#endif
	for (double end = cpu_seconds() + 1.5; cpu_seconds() < end;) {
		for (auto &handler : handlers) {
			double start = cpu_seconds();

			handler.serve();
			handler.seconds += cpu_seconds() - start;
		}
	}
	for (auto &handler : handlers)
		fprintf(stderr, "%s %f\n", handler.name, handler.seconds);
#ifdef SELF_PROFILE
	if (hwpmu_profile_stop(profile, nullptr) < 0 ||
	    hwpmu_profile_save(profile, argv[1], nullptr, nullptr) < 0)
		return EXIT_FAILURE;
	hwpmu_profile_close(profile);
#endif
}

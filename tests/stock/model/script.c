// SPDX-License-Identifier: GPL-2.0
/*
 * /proc/model. A write is "reset", or words of the form NAME=VALUE. The words code=START-END,
 * task=ID and cpu=NUMBER narrow the settings that follow them. A read lists the names and values.
 */
#include "model.h"

#include <linux/mutex.h>
#include <linux/proc_fs.h>
#include <linux/sched.h>
#include <linux/seq_file.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/uaccess.h>

#define MAX_SETTINGS 1024
#define ANY U64_MAX

struct scope {
	u64 code_start, code_end, task, cpu;
};

/* Readers may be in an NMI, so they take no lock. A setting is whole before it is counted. */
static struct setting {
	const struct model_knob *knob;
	struct scope scope;
	u64 value;
} settings[MAX_SETTINGS];
static unsigned int setting_count;
static struct model_knob *knobs;
static DEFINE_MUTEX(writer);

int model_register(struct model_knob *knob)
{
	knob->next = knobs;
	knobs = knob;
	return 0;
}

static bool fits(const struct scope *scope, const struct pt_regs *regs)
{
	if (scope->code_end != ANY &&
	    (!regs || regs->ip < scope->code_start || regs->ip >= scope->code_end))
		return false;
	if (scope->task != ANY && scope->task != current->pid && scope->task != current->tgid)
		return false;
	return scope->cpu == ANY || scope->cpu == raw_smp_processor_id();
}

static struct setting *find(const struct model_knob *knob, const struct pt_regs *regs)
{
	unsigned int i = READ_ONCE(knob->settings) ? smp_load_acquire(&setting_count) : 0;

	while (i--)
		if (settings[i].knob == knob && fits(&settings[i].scope, regs))
			return &settings[i];
	return NULL;
}

u64 model_get(const struct model_knob *knob, const struct pt_regs *regs)
{
	struct setting *setting = find(knob, regs);

	return setting ? setting->value : knob->value;
}

u64 model_take(const struct model_knob *knob, const struct pt_regs *regs)
{
	struct setting *setting = find(knob, regs);

	/* The writer has the first chance, and not a tick on some other CPU. */
	if (!setting || (regs && mutex_is_locked(&writer)))
		return 0;
	return xchg(&setting->value, 0);
}

static void reset(void)
{
	WRITE_ONCE(setting_count, 0);
	for (struct model_knob *knob = knobs; knob; knob = knob->next) {
		knob->settings = 0;
		if (knob->is_tally)
			knob->value = 0;
	}
	for_each_model_unit(unit, reset)
		unit->reset();
}

static int set(const char *name, const struct scope *scope, u64 value)
{
	struct model_knob *knob = knobs;

	while (knob && strcmp(knob->name, name))
		knob = knob->next;
	if (!knob || knob->is_tally)
		return -ENOENT;
	if (knob->command)
		return knob->command(value);
	if (setting_count == MAX_SETTINGS)
		return -ENOSPC;
	settings[setting_count] = (struct setting){ knob, *scope, value };
	smp_store_release(&setting_count, setting_count + 1);
	knob->settings++;
	return 0;
}

static int obey(char *word, struct scope *scope)
{
	const char *name = strsep(&word, "="), *first = strsep(&word, "-");
	u64 value;

	if (!first && !strcmp(name, "reset")) {
		reset();
		return 0;
	}
	if (!first || kstrtou64(first, 0, &value) || !word != !!strcmp(name, "code"))
		return -EINVAL;
	if (word) {
		scope->code_start = value;
		return kstrtou64(word, 0, &scope->code_end);
	}
	if (!strcmp(name, "task"))
		scope->task = value;
	else if (!strcmp(name, "cpu"))
		scope->cpu = value;
	else
		return set(name, scope, value);
	return 0;
}

static ssize_t write_script(struct file *file, const char __user *from, size_t size, loff_t *at)
{
	struct scope scope = { 0, ANY, ANY, ANY };
	char *text, *rest, *word;
	unsigned long flags;
	int rc = 0;

	if (size > PAGE_SIZE)
		return -E2BIG;
	rest = text = memdup_user_nul(from, size);
	if (IS_ERR(text))
		return PTR_ERR(text);
	mutex_lock(&writer);
	while (!rc && (word = strsep(&rest, " \t\n")))
		rc = *word ? obey(word, &scope) : 0;
	local_irq_save(flags);
	model_retire(NULL);
	local_irq_restore(flags);
	mutex_unlock(&writer);
	kfree(text);
	return rc ?: size;
}

static int show(struct seq_file *file, void *unused)
{
	for (const struct model_knob *knob = knobs; knob; knob = knob->next)
		seq_printf(file, "%s %llu\n", knob->name, knob->value);
	return 0;
}

static int open_script(struct inode *inode, struct file *file)
{
	return single_open(file, show, NULL);
}

static const struct proc_ops operations = {
	.proc_open = open_script,
	.proc_read = seq_read,
	.proc_write = write_script,
	.proc_lseek = seq_lseek,
	.proc_release = single_release,
};

/* Open to all, since tests script the model as ordinary users too. */
static int __init add_script_file(void)
{
	return proc_create("model", 0666, NULL, &operations) ? 0 : -ENOMEM;
}
late_initcall(add_script_file);

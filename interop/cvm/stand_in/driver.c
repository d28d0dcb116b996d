// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * Stands in for the kernel's sev-guest driver, or with TDX defined for tdx-guest. configfs-tsm and
 * the ioctl's structures are the kernel's own. The chip is the test, behind a serial port.
 */
#include <crypto/aead.h>
#include <linux/io.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/sev-guest.h>
#include <linux/tsm.h>
#include <linux/uaccess.h>

#define PORT 0x3e8
#define STATUS (PORT + 5)

static void transmit(const void *bytes, size_t len)
{
	for (size_t i = 0; i < len; i++) {
		while (!(inb(STATUS) & 0x20))
			cpu_relax();
		outb(((const u8 *)bytes)[i], PORT);
	}
}

static void receive(void *bytes, size_t len)
{
	for (size_t i = 0; i < len; i++) {
		while (!(inb(STATUS) & 1))
			cpu_relax();
		((u8 *)bytes)[i] = inb(PORT);
	}
}

static u8 *receive_blob(size_t *len)
{
	u8 *blob;

	receive(len, sizeof(*len));
	blob = kvmalloc(*len, GFP_KERNEL | __GFP_NOFAIL);
	receive(blob, *len);
	return blob;
}

static int report_new(struct tsm_report *report, void *unused)
{
	if (report->desc.inblob_len != 64 || report->desc.privlevel)
		return -EINVAL;
	transmit("R", 1);
	transmit(report->desc.inblob, 64);
	report->outblob = receive_blob(&report->outblob_len);
	if (!IS_ENABLED(TDX))
		report->auxblob = receive_blob(&report->auxblob_len);
	return 0;
}

static bool is_shown(int attribute)
{
	return attribute <= (IS_ENABLED(TDX) ? TSM_REPORT_PROVIDER : TSM_REPORT_PRIVLEVEL_FLOOR);
}

static bool is_blob_shown(int attribute)
{
	return attribute <= (IS_ENABLED(TDX) ? TSM_REPORT_OUTBLOB : TSM_REPORT_AUXBLOB);
}

static const struct tsm_ops provider = {
	.name = KBUILD_MODNAME,
	.report_new = report_new,
	.report_attr_visible = is_shown,
	.report_bin_attr_visible = is_blob_shown,
};

static long derive_key(struct file *file, unsigned int command, unsigned long argument)
{
	struct snp_guest_request_ioctl call;
	struct snp_derived_key_req request;
	struct snp_derived_key_resp response;

	if (command != SNP_GET_DERIVED_KEY)
		return -ENOTTY;
	if (copy_from_user(&call, (void __user *)argument, sizeof(call)) ||
	    copy_from_user(&request, u64_to_user_ptr(call.req_data), sizeof(request)))
		return -EFAULT;
	if (!call.msg_version)
		return -EINVAL;
	transmit("K", 1);
	transmit(&request, sizeof(request));
	receive(&response, sizeof(response));
	return copy_to_user(u64_to_user_ptr(call.resp_data), &response, sizeof(response)) ? -EFAULT : 0;
}

static const struct file_operations operations = { .unlocked_ioctl = derive_key };
static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "sev-guest",
	.fops = &operations,
};

static int __init start(void)
{
	/* The real driver encrypts its messages, and fails without this cipher. */
	if (!IS_ENABLED(TDX) && (IS_ERR(crypto_alloc_aead("gcm(aes)", 0, 0)) || misc_register(&device)))
		return -EIO;
	return tsm_register(&provider, NULL);
}

module_init(start);
MODULE_DESCRIPTION("A stand-in for a confidential guest's driver");
MODULE_LICENSE("GPL and additional rights");

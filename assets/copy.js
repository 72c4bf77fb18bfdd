// Makes each button with `data-copy` copy the text of the field that it names.

for (const button of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-copy]"))) {
  const field = /** @type {HTMLTextAreaElement} */ (document.getElementById(button.dataset.copy ?? ""));
  const status = /** @type {HTMLElement} */ (button.nextElementSibling);
  button.hidden = !navigator.clipboard;
  field.addEventListener("focus", () => field.select());
  button.addEventListener("click", async () => {
    status.textContent = await navigator.clipboard.writeText(field.value).then(
      () => "Copied.",
      () => "The browser refused; copy it from the field.",
    );
  });
}

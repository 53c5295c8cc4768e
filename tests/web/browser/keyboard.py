"""Using the page with no mouse."""

MOST_TABS = 150


def tab_to(control):
    """Presses Tab until the control has the focus, which shows that a keyboard can reach it."""
    element = control.element_handle()
    for _ in range(MOST_TABS):
        if element.evaluate("it => it === document.activeElement"):
            return control.page.keyboard
        control.page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reaches {control}")


def press(within, name, role="button"):
    tab_to(within.get_by_role(role, name=name).first).press("Space" if role in ("switch", "checkbox") else "Enter")


def write(control, text):
    keyboard = tab_to(control)
    keyboard.press("ControlOrMeta+a")
    keyboard.type(text)
